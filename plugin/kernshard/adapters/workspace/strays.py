"""Ends the processes that outlived a build, and would go on writing into its folder."""

import os
import secrets
import time
from contextlib import suppress

import psutil

MARK = "_KERNSHARD_BUILD"
"""The variable that all processes of a build inherit."""
_TIDYING_SECONDS = 2.0


def new_mark() -> str:
    return f"{os.getsid(0)}-{secrets.token_hex(8)}"


def end_strays(mark: str) -> None:
    """They are asked first, since Ninja and Make then remove what is half written."""
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in _marked(mark):
            with suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + _TIDYING_SECONDS
        while _marked(mark) and time.monotonic() < deadline:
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
