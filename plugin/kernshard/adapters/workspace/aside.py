"""Lets CMake configure a used build folder as if it were empty.

CMake never removes a file that the project's code once wrote, and such a file would still be
included, globbed or taken for finished work. So the folder's content is set aside while CMake runs.
Then what the build had made comes back, and a file that CMake wrote as before gets its old time.
"""

import filecmp
import os
import re
import shutil
import stat
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kernshard.core.files import read_cached, write_whole
from kernshard.core.planned import library_folders

_TOOLS_OWN = ("kernshard", "CMakeFiles", "CMakeCache.txt", ".cmake", "build.ninja", ".ninja_deps")
_SOURCES = re.compile(r"^source_dir=(.+)", re.M)


class _State(msgspec.Struct):
    written: set[str] = set()
    """The files and folders that CMake made."""
    written_ns: int = 0
    staying: list[str] | None = None
    """Set only while all else in the folder is this configure's work."""


@dataclass(frozen=True)
class Aside:
    folder: Path

    @property
    def _away(self) -> Path:
        return self.folder / "kernshard/set.aside"

    @property
    def _state_file(self) -> Path:
        return self.folder / "kernshard/configured.json"

    def knows_folder(self) -> bool:
        """Whether CMake's files can be told from the build's."""
        lost = _State()
        return read_cached(self._state_file, _State, lost) is not lost

    def written(self) -> set[Path]:
        """What CMake made when it last ran."""
        return {self.folder / name for name in self._state().written}

    def is_waiting(self) -> bool:
        return self._state().staying is not None

    def set_aside(self) -> None:
        """Call this before CMake runs, and then `bring_back` or `undo`."""
        staying = sorted(self._staying())
        holders = {str(parent) for name in staying for parent in Path(name).parents}
        for name in list(self._names(staying, entered=holders)):
            if name not in holders:
                (self._away / name).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / name).rename(self._away / name)
        state = self._state()
        self._write(_State(state.written, state.written_ns, staying))

    def bring_back(self, left_new: Container[Path]) -> bool:
        """True if CMake wrote over work of the build's. Files in `left_new` keep their new time."""
        state = self._state()
        assert state.staying is not None
        written = set(self._names(state.staying))
        for name in sorted(state.written - written, reverse=True):
            with suppress(OSError):  # a folder stays if the build has put something there
                (os.rmdir if _is_folder(self._away / name) else os.unlink)(self._away / name)
        self._write(_State(written, time.time_ns()))

        lost_work = False
        for old, new in _merge(self._away, self.folder):
            before = old.lstat()
            if not (_is_plain(old) and _is_plain(new)) or new.resolve() in left_new:
                continue
            if filecmp.cmp(old, new, shallow=False):
                os.utime(new, ns=(before.st_atime_ns, before.st_mtime_ns))
            else:
                lost_work |= before.st_mtime_ns > state.written_ns
        shutil.rmtree(self._away, ignore_errors=True)
        return lost_work

    def undo(self) -> None:
        """If something is still set aside after a failure or a kill, put it where it was."""
        state = self._state()
        if state.staying is not None:
            self._write(_State(state.written | set(self._names(state.staying)), state.written_ns))
        for old, new in _merge(self._away, self.folder):
            (shutil.rmtree if _is_folder(new) else os.unlink)(new)
            old.rename(new)
        shutil.rmtree(self._away, ignore_errors=True)

    def _staying(self) -> set[str]:
        """What CMake and Kernshard keep right by themselves, and what would be downloaded again."""
        paths = [self.folder / name for name in _TOOLS_OWN]
        for library in library_folders(self.folder):
            paths += [library.parent, library.parents[1] / "CMakeFiles"]
        # FetchContent's stamps are in CMakeFiles or in a build of their own, and name the sources.
        homes = [self.folder / "CMakeFiles/fc-stamp", *self.folder.rglob("*-subbuild")]
        for home in homes:
            paths.append(home)
            for info in home.rglob("*info.txt"):
                paths += map(Path, _SOURCES.findall(os.fsdecode(info.read_bytes())))
        root = self.folder.resolve()
        real = (path.resolve() for path in paths)
        return {str(path.relative_to(root)) for path in real if root in path.parents}

    def _names(self, staying: list[str], entered: Container[str] | None = None) -> Iterator[str]:
        """The folder's entries that do not stay, with those of the folders `entered`, or of all."""
        pending = [Path()]
        while pending:
            parent = pending.pop()
            for path in (self.folder / parent).iterdir():
                if (name := str(parent / path.name)) in staying:
                    continue
                yield name
                if _is_folder(path):
                    # A copy of a read-only folder could be neither moved nor emptied.
                    path.chmod(path.stat().st_mode | stat.S_IRWXU)
                    if entered is None or name in entered:
                        pending.append(Path(name))

    def _state(self) -> _State:
        return read_cached(self._state_file, _State, _State())

    def _write(self, state: _State) -> None:
        write_whole(self._state_file, msgspec.json.encode(state))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_plain(path: Path) -> bool:
    """A link of either kind has the time of another file, which is not Kernshard's to set."""
    status = path.lstat()
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1


def _merge(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """Move to `target` what it lacks, and yield the pairs of files that both have."""
    for old in list(source.iterdir()) if source.exists() else ():
        new = target / old.name
        if not os.path.lexists(new):
            old.rename(new)
        elif _is_folder(old) and _is_folder(new):
            yield from _merge(old, new)
        else:
            yield old, new
