"""Finds the existing files that may share a shard. Their compile decides whether they do.

The headers are read once, so the files must start with the same includes. After those a file may
have conditions, but no directive that a later file would notice.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernshard.core.bounds import read_bounded
from kernshard.core.cpp import DIRECTIVE, shortened, without_comments

_INCLUDE = re.compile(r'\s*#\s*include\s*(?:"[^"]+"|<[^>]+>)\s*')
_CONDITION = re.compile(
    r"\s*#\s*(?:if|ifn?def|elif|elifn?def|else|endif)\b(?!.*__has_include)", re.S
)


@dataclass(frozen=True)
class Packable:
    prelude: tuple[str, ...]
    """Its folder and its includes: equal for files that may share a shard."""
    line: int
    body: str
    """What follows the includes, from `line` on."""


def read_packable(folder: Path, files: Sequence[str]) -> dict[str, Packable | str]:
    """For each file, by its path from `folder`: what packing needs, or why it stays alone."""
    return {file: _judged(folder / file) for file in files}


def _judged(path: Path) -> Packable | str:
    try:
        code = without_comments(read_bounded(path, "C++ file"))
    except UnicodeDecodeError:
        return "it is not UTF-8"
    end, includes = 0, []
    for directive in DIRECTIVE.finditer(code):
        if _INCLUDE.fullmatch(directive[0]) and not code[end : directive.start()].strip():
            end = directive.end()
            includes.append(directive[0].strip())
        elif not _CONDITION.match(directive[0]):
            return f"other files could see its `{shortened(directive[0])}`"
    return Packable((str(path.parent), *includes), code.count("\n", 0, end) + 1, code[end:])
