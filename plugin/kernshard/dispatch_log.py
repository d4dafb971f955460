"""Reads the log of called keys that a dispatch writes to KERNSHARD_DISPATCH_LOG."""

import re
from pathlib import Path

from kernshard.bounds import read_bounded
from kernshard.errors import KernshardError


def read_calls(file: Path) -> set[tuple[str, str]]:
    """The families and keys that it names."""
    if not file.is_file():
        raise KernshardError(
            f"there is no dispatch log {file}\n"
            "  To write one, run your program with KERNSHARD_DISPATCH_LOG set to its path."
        )
    text = read_bounded(file, "dispatch log", errors="replace")
    calls = set()
    for line in dict.fromkeys(found[0] for found in re.finditer(r"\S.*", text)):
        family, colon, key = line.partition(":")
        if not colon or not family.strip().isidentifier():
            raise KernshardError(
                f"{file}: {line[:80]!r} is not a line of a dispatch log\n"
                "  Those look like 'gemm: dtype=f16, tile=64'."
            )
        calls.add((family.strip(), key.strip()))
    return calls
