"""The project's own headers, as far as a file's includes reach them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernshard.core.bounds import read_bounded
from kernshard.spec.cpp import DIRECTIVE, without_comments
from kernshard.spec.state import Variables, variables
from kernshard.spec.walk import project_files

INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<([^>]+)>)\s*')
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(?:\([^)]*\))?(.*)", re.S)


@dataclass(eq=False)
class Header:
    """Read when it is first needed, and once."""

    path: Path

    @cached_property
    def code(self) -> str:
        return without_comments(read_bounded(self.path, "C++ file", errors="replace"))

    @cached_property
    def macros(self) -> list[tuple[str, str]]:
        """The name and the body of each definition."""
        defines = filter(None, map(_DEFINE.match, DIRECTIVE.findall(self.code)))
        return [(define[1], define[2].replace("\\\n", " ")) for define in defines]

    @cached_property
    def variables(self) -> Variables:
        return variables(self.code)


class Headers:
    """The include path is CMake's secret, so every file under `folder` that fits a name counts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.seen: dict[Path, Header] = {}
        self._found: dict[tuple[str, Path], list[Header]] = {}
        self._included: dict[Header, tuple[Header, ...]] = {}

    def included(self, code: str, beside: Path) -> tuple[Header, ...]:
        """Those that a text in the folder `beside` names itself."""
        return tuple(dict.fromkeys(h for name in _names(code) for h in self._find(name, beside)))

    def reached(self, first: Iterable[Header]) -> list[Header]:
        """`first`, and all that they include at any depth."""
        queue = list(first)
        queued = set(queue)
        for header in queue:
            if header not in self._included:
                self._included[header] = self.included(header.code, header.path.parent)
            queue += [other for other in self._included[header] if other not in queued]
            queued.update(self._included[header])
        return queue

    def _find(self, name: str, beside: Path) -> list[Header]:
        if (name, beside) not in self._found:
            ending = "/" + name.rpartition("../")[2]
            if os.path.isfile(beside / name):  # noqa: PTH113 - a name may be too long for Path
                paths = [beside / name]
            else:
                paths = [p for p in self._by_name[Path(name).name] if str(p).endswith(ending)]
            resolved = (path.resolve() for path in paths if path.is_file())
            self._found[name, beside] = [self.seen.setdefault(p, Header(p)) for p in resolved]
        return self._found[name, beside]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in project_files(self._folder):
            files[file.name].append(file)
        return files


def _names(code: str) -> Iterator[str]:
    for include in filter(None, map(INCLUDE.fullmatch, DIRECTIVE.findall(code))):
        yield include[1] or include[2]
