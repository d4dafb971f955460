"""Reads the log of called keys that a dispatch writes to KERNSHARD_DISPATCH_LOG."""

import re
from pathlib import Path

from kernshard.core.bounds import read_bounded
from kernshard.core.errors import KernshardError

_NEXT_AXIS = re.compile(r",(?=\s*\w+\s?=)")


def read_calls(file: Path) -> set[tuple[str, str]]:
    """The families and keys that it names. A line that a person added may be spaced otherwise."""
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
        pairs = (re.sub(r"\s?=\s?", "=", p.strip(), count=1) for p in _NEXT_AXIS.split(key))
        calls.add((family.strip(), ", ".join(pairs)))
    return calls
