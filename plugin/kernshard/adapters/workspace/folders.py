"""Build folders that start empty, and are removed when their build ends or has died."""

import fcntl
import itertools
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kernshard.adapters.workspace.strays import end_strays, new_mark
from kernshard.core.files import try_lock
from kernshard.core.writing import write_whole

_PLACE = "build-"


@dataclass(frozen=True)
class Place:
    """Belongs to one running build."""

    build_dir: Path
    mark: str
    """What the build's processes carry, so that those which outlive it can be found."""


@contextmanager
def new_place(workspace: Path) -> Iterator[Place]:
    """The first that is free, so that builds of one checkout have the same paths and never wait.

    Debug information and `__FILE__` hold those paths, and so do the store's keys.
    """
    for number in itertools.count():
        folder = workspace / f"{_PLACE}{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder) as is_free:
            if not is_free:
                continue
            _empty(folder)
            place = Place(folder / "build", new_mark())
            write_whole(folder / "mark", place.mark.encode())
            place.build_dir.mkdir()
            try:
                yield place
                (folder / "mark").unlink()  # after a success, what still runs is meant to
            finally:
                _empty(folder)
            return


def remove_places(workspace: Path) -> bool:
    """Those of builds that are over. False if one is in use."""
    all_free = True
    for folder in workspace.glob(f"{_PLACE}[0-9]*"):
        with locked(folder) as is_free, suppress(OSError):
            all_free &= is_free
            if is_free:
                _empty(folder)
                folder.rmdir()
    return all_free


@contextmanager
def taking_turns(build_dir: Path) -> Iterator[None]:
    """For a folder that the user has named, which two builds cannot use at once."""
    build_dir.mkdir(parents=True, exist_ok=True)
    with _opened(build_dir) as descriptor:
        if not try_lock(descriptor):
            print(f"kernshard: waiting for another build in {build_dir}", file=sys.stderr)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def locked(folder: Path) -> Iterator[bool]:
    """Yields False if another process has the folder, or has just removed it."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        yield False
        return
    try:
        yield try_lock(descriptor) and os.fstat(descriptor).st_nlink > 0
    finally:
        os.close(descriptor)


def remove_tree(folder: Path) -> None:
    """Also where a build has copied a read-only folder into it."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent), *(Path(parent, name) for name in names)):
            if not inner.is_symlink():
                with suppress(OSError):
                    inner.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def _empty(folder: Path) -> None:
    with suppress(FileNotFoundError):
        end_strays((folder / "mark").read_text(errors="replace"))
        (folder / "mark").unlink()
    remove_tree(folder / "build")


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
