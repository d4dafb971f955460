"""What CMake puts in front of the compiles of a target that has shards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "__main__.py"
NO_SCOPE, MIRRORING, PLAIN = "unscoped", "mirroring", "plain"


@dataclass(frozen=True)
class Launcher:
    """Its arguments, in their order."""

    scope: str
    """For the symbols of the target's files that Kernshard does not change, or `NO_SCOPE`."""
    kind: str
    """`MIRRORING` if the target has `mirror.cpp`, and else `PLAIN`."""
    linker: str
    """The C++ compiler."""


def split_launcher(words: Sequence[str]) -> tuple[Launcher | None, Sequence[str]]:
    """Kernshard's launcher, if the command starts with it, and the rest of the command."""
    match words:
        case [_, "-I", "-S", script, scope, kind, linker, *rest] if script.endswith(
            "/".join(SCRIPT.parts[-3:])
        ):
            return Launcher(scope, kind, linker), rest
    return None, words
