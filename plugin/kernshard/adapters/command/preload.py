"""Builds the library that hands a command's compilers to the gate, and sets up its environment."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kernshard.core.errors import KernshardError
from kernshard.core.machine import can_build_in, own_folder
from kernshard.driver.digests import file_digest
from kernshard.gate import client
from kernshard.gate.session import Session

_SOURCE = Path(__file__).with_name("intercept.c")


def intercepting_library(cache: Path, env: Mapping[str, str]) -> Path:
    """It stays where it is, since a server that the command starts may outlive the run."""
    library = _folder(cache) / f"{client.PRELOADED}-{file_digest(_SOURCE)[:16]}.so"
    if library.exists():
        return library
    partial = library.with_suffix(f".{os.getpid()}")
    options = ["-shared", "-fPIC", "-O2", str(_SOURCE), "-o", str(partial), "-ldl"]
    # The system's own compiler first: CC may be for another machine.
    for compiler in ("cc", "gcc", "clang", env.get("CC", "cc")):
        with suppress(OSError):
            done = subprocess.run([*shlex.split(compiler), *options], capture_output=True)
            if not done.returncode:
                return partial.replace(library)
    raise KernshardError(
        "`kernshard run` needs a C compiler for this machine, and neither cc, gcc nor clang works\n"
        "  Install one, or name it in CC."
    )


def intercepting(library: Path, session: Session, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add to `env`."""
    return {
        "LD_PRELOAD": f"{env.get('LD_PRELOAD', '')}:{library}".lstrip(":"),
        # A program with AddressSanitizer would refuse to start behind another library.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}".rstrip(":"),
        "_KERNSHARD_RUN_PYTHON": sys.executable,
        "_KERNSHARD_RUN_CLIENT": session.client,
        "_KERNSHARD_RUN_GATE": session.server.address,
    }


def _folder(cache: Path) -> Path:
    """LD_PRELOAD has no way to write a space or a colon."""
    for parent in (Path("/tmp"), cache):
        with suppress(OSError):
            if can_build_in(parent) and not re.search("[ :]", str(parent)):
                return own_folder(parent, "kernshard-run")
    raise KernshardError(
        f"`kernshard run` has no folder for its library: neither /tmp nor {cache} will do\n"
        "  Set KERNSHARD_CACHE_DIR to one where programs may run, with no space or colon in it."
    )
