"""The files that a family names: its headers, or those of `sources`."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from kernshard.core.bounds import check_size
from kernshard.core.errors import KernshardError, choices
from kernshard.spec.packable import Packable, read_packable
from kernshard.spec.walk import is_generated_folder

_SUFFIXES = {"cuda": (".cu",), "cxx": (".cpp", ".cc", ".cxx", ".c++", ".C")}


@dataclass(frozen=True)
class Sources:
    folder: Path
    patterns: tuple[str, ...]
    files: tuple[str, ...]
    """Paths from `folder`, in the order of the patterns."""

    def path(self, file: object) -> str:
        return os.path.normpath(self.folder / str(file))

    def language(self, given: str | None) -> str:
        """That of all the files: the one that the spec gives, or else that of their suffix."""
        language = given or ("cuda" if any(f.endswith(".cu") for f in self.files) else "cxx")
        for file in self.files:
            if not file.endswith(_SUFFIXES[language]):
                raise KernshardError(
                    f"{file} is not a {' or '.join(_SUFFIXES[language][:3])} file\n"
                    "  Exclude it, or give it to a family of its own language."
                )
        return language

    @cached_property
    def packable(self) -> dict[str, Packable | str]:
        """This reads the files, so it is asked only for packing."""
        return read_packable(self.folder, self.files)


def read_sources(folder: Path, patterns: Sequence[str], exclude: Sequence[str]) -> Sources:
    patterns = [_tidied(pattern) for pattern in patterns]
    files: dict[str, None] = {}
    for pattern in patterns:
        if not (found := _matches(folder, pattern)):
            raise KernshardError(f"no file matches {pattern!r}{_neighbours(folder, pattern)}")
        files |= dict.fromkeys(found)
    for pattern in map(_tidied, exclude):
        # As in .gitignore, a pattern without a slash is for names, and a folder is all within it.
        places = {Path(file).parent for file in files} if "/" not in pattern else set()
        anchored = [pattern, *(f"{glob.escape(str(place))}/{pattern}" for place in places)]
        unwanted = {f for p in anchored for f in _matches(folder, p) + _matches(folder, f"{p}/**")}
        if not unwanted:
            raise KernshardError(f"no file matches {pattern!r}, which is in `exclude`")
        files = {file: None for file in files if file not in unwanted}
    if exclude and not files:
        raise KernshardError("`exclude` leaves no file")
    for file in files:
        _check_includable(path := folder / file)
        check_size(path, "C++ file", path.stat().st_size)
    return Sources(folder, tuple(patterns), tuple(files))


def read_header(entry: str, folder: Path) -> str:
    """An entry of `definitions` or its like, as `Family` keeps it."""
    if re.fullmatch(r"<[^<>\n]+>", entry.strip()):
        return entry.strip()
    file = folder / entry.strip().replace("\\", "/")
    if not file.is_file():
        raise KernshardError(
            f"there is no file {str(file)!r}\n"
            '  Paths start at the spec\'s folder. Write "<lib/header.h>" for the include path.'
        )
    _check_includable(file)
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def _check_includable(file: Path) -> None:
    if re.search(r'["\\\x00-\x08\n-\x1f\ud800-\udfff]', str(file)):
        raise KernshardError(f"#include cannot spell the path {str(file)!r}")


def _tidied(pattern: str) -> str:
    if "\0" in pattern:
        raise KernshardError(f"{pattern!r} is not a path")
    return os.path.normpath(pattern.strip().replace("\\", "/"))


def _matches(folder: Path, pattern: str) -> list[str]:
    if (folder / pattern).is_file():
        return [os.path.relpath(folder / pattern, folder)]
    found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207 - takes absolute patterns
    base = folder / re.split(r"[^/]*[*?\[]", pattern)[0]

    @cache
    def is_generated(place: Path) -> bool:
        return base in place.parents and (is_generated_folder(place) or is_generated(place.parent))

    wanted = (file for file in found if file.is_file() and not is_generated(file.parent))
    return sorted(os.path.relpath(file, folder) for file in wanted)


def _neighbours(folder: Path, pattern: str) -> str:
    parent = (folder / pattern).parent
    names = sorted(file.name for file in parent.glob("*"))
    if not 0 < len(names) <= 12:
        return f"\n  Paths start at the spec's folder, {folder}."
    return choices(Path(pattern).name, f"in {parent}", names)
