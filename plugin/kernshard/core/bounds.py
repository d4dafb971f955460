"""How large each input may be: far above real use, and below what would exhaust a machine.

`docs/spec.md` lists these under "Limits".
"""

from pathlib import Path

from kernshard.core.errors import KernshardError
from kernshard.core.units import MIB

FAMILY_KEYS = 250_000
PROJECT_KEYS = 1_000_000
AXES = 100
DERIVED_VALUES = 200
EXPRESSION_LENGTH = 10_000
"""Also of any text or list that an expression computes."""
EXPRESSION_DEPTH = 200
NUMBER = 2**64
KEY_TEXT = 1_000_000
FAMILY_TEXT = 250_000_000
"""Characters, shared evenly among a family's keys."""
FILE_BYTES = {
    "spec": MIB,
    "C++ file": 16 * MIB,
    "costs file": 64 * MIB,
    "dispatch log": 256 * MIB,
    "report": 256 * MIB,
}
_WAYS_OUT = {
    "spec": "Write long lists of keys as axes and a `where`.",
    "C++ file": "Exclude it, and let CMake compile it as an ordinary source.",
    "costs file": "Delete it, and run `kernshard tune` again.",
    "dispatch log": "Drop its repeated lines with `sort -u`.",
    "report": "Name a report.json that a build has written.",
}


def check_size(file: Path, what: str, size: int) -> None:
    """`what` is a key of `FILE_BYTES`."""
    if size > FILE_BYTES[what]:
        raise KernshardError(
            f"{file}: this is over the limit of {FILE_BYTES[what] // MIB} MiB for a {what}\n"
            f"  {_WAYS_OUT[what]}"
        )


def read_bounded(file: Path, what: str, errors: str = "strict") -> str:
    """The text of a file that users keep, unless it is too large for `what`."""
    check_size(file, what, file.stat().st_size)
    with file.open(encoding="utf-8-sig", errors=errors) as stream:
        text = stream.read(FILE_BYTES[what] + 1)  # a pipe has no size to ask for
    check_size(file, what, len(text))
    return text
