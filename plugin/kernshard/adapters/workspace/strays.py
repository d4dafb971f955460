"""Ends the processes that outlived a build, and would go on writing into its folder."""

import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

MARK = "_KERNSHARD_BUILD"
"""The variable that all processes of a build inherit."""
_TIDYING_SECONDS = 2.0
_LOOKS_TO_BE_SURE = 3


def new_mark() -> str:
    return f"{os.getsid(0)}-{secrets.token_hex(8)}"


def end_strays(mark: str) -> None:
    """They are asked first, since Ninja and Make then remove what is half written."""
    for end in (psutil.Process.terminate, psutil.Process.kill):
        if _end_all(mark, end):
            return


def _end_all(mark: str, end: Callable[[psutil.Process], None]) -> bool:
    """False if some are left when the time is up.

    One look is not enough: a process may fork after it, and has no environment during an exec.
    """
    deadline = time.monotonic() + _TIDYING_SECONDS
    told: set[psutil.Process] = set()
    empty_looks = 0
    while True:
        found = set(_marked(mark))
        for process in found - told:
            with suppress(psutil.Error):
                end(process)
        told |= found
        empty_looks = 0 if found else empty_looks + 1
        if empty_looks == _LOOKS_TO_BE_SURE:
            return True
        if found and time.monotonic() > deadline:
            return False
        time.sleep(0.02)


def _marked(mark: str) -> list[psutil.Process]:
    """A server that the build started, such as sccache's, has a session of its own and stays."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            in_session = mark.startswith(f"{os.getsid(process.pid)}-")
            if in_session and process.environ().get(MARK) == mark:
                found.append(process)
    return found
