"""The cache folder: one workspace for each checkout, within a bound on their total size."""

import fcntl
import hashlib
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs

from kernshard.core.errors import KernshardError
from kernshard.core.files import read_cached, write_if_changed
from kernshard.core.machine import can_build_in, own_folder
from kernshard.core.records import REPORT_FILES
from kernshard.driver.toolchain.wheels import TOOLKIT_MARKER
from kernshard.spec import Spec
from kernshard.spec.settings import Settings

_MARKER = "kernshard-workspace.json"
# All that Kernshard puts into a workspace. Nothing else in one is ever deleted.
_OWN_FOLDERS = ("builds", "bench")
_OWN_FILES = ("history.json", *(f"report/{name}" for name in REPORT_FILES.values()))


class _Marker(msgspec.Struct):
    project: str = ""
    used: float = 0.0
    bytes: int = 0


@dataclass(frozen=True)
class Workspace:
    project: Path
    folder: Path
    report_folder: Path

    @property
    def history_file(self) -> Path:
        return self.folder / "history.json"

    @property
    def builds(self) -> Path:
        """Each Python has its own, so that building for several does not undo the others."""
        base = hashlib.sha256(os.fsencode(os.path.realpath(sys.base_prefix))).hexdigest()[:8]
        return self.folder / "builds" / f"{sys.implementation.cache_tag}{sys.abiflags}-{base}"

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Wait for other builds of this checkout. Yields the lock, for a child to inherit."""
        if not can_build_in(self.folder):
            raise KernshardError(
                f"cache-dir: files cannot be written and run in {self.folder}\n"
                "  Name another folder, for example with KERNSHARD_CACHE_DIR."
            )
        while True:
            self.folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError), _opened(self.folder) as descriptor:
                if not _try_lock(descriptor):
                    print(
                        f"kernshard: waiting for another build of {self.project}", file=sys.stderr
                    )
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                if os.path.samestat(
                    os.fstat(descriptor), self.folder.stat()
                ):  # else it was evicted
                    held = os.dup(descriptor)
                    break
        try:
            self._mark(read_cached(self.folder / _MARKER, _Marker, _Marker()).bytes)
            yield held
        finally:
            os.close(held)

    def trim_cache(self, limit: int, grown: bool) -> None:
        """Evict the workspaces of checkouts that are gone, then the least recently used."""
        if grown:
            self._mark(_size(self.folder))
        workspaces = _workspaces(self.folder.parent)
        total = sum(marker.bytes for marker in workspaces.values())
        for folder, marker in sorted(workspaces.items(), key=lambda item: item[1].used):
            unwanted = total > limit or not os.path.isdir(marker.project)  # noqa: PTH112 - never raises
            if unwanted and folder != self.folder and _remove(folder):
                total -= marker.bytes

    def _mark(self, size: int) -> None:
        project = os.fsencode(self.project).decode(errors="replace")
        write_if_changed(
            self.folder / _MARKER, msgspec.json.encode(_Marker(project, time.time(), size))
        )


def cache_folder(settings: Settings) -> Path:
    """`cache-dir`; else the user's cache folder if it can be used, or one for temporary files."""
    if settings.cache_dir:
        return Path(settings.cache_dir)
    with suppress(RuntimeError):  # there is no home folder
        usual = Path(platformdirs.user_cache_dir("kernshard"))
        if usual.is_absolute() and can_build_in(usual / "projects"):
            return usual
    return own_folder(Path(tempfile.gettempdir()), "kernshard-cache")


def workspace_of(spec: Spec) -> Workspace:
    project = spec.file.parent.resolve()
    name = re.sub(r"[^A-Za-z0-9]+", "-", project.name)[:32]
    digest = hashlib.sha256(os.fsencode(project)).hexdigest()[:12]
    folder = cache_folder(spec.settings) / "projects" / f"{name}-{digest}"
    return Workspace(project, folder, Path(spec.settings.report_dir or folder / "report"))


def clean(cache: Path) -> tuple[int, list[str]]:
    """Empty the cache. Returns the bytes freed, and the projects kept since they are building."""
    before = _size(cache / "projects") + _size(cache / "toolkits")
    workspaces = _workspaces(cache / "projects")
    busy = [marker.project for folder, marker in workspaces.items() if not _remove(folder)]
    for marker_file in cache.glob(f"toolkits/*/{TOOLKIT_MARKER}") if not busy else ():
        shutil.rmtree(marker_file.parent)
    for name in ("projects", "toolkits"):
        with suppress(OSError):
            (cache / name).rmdir()
    return before - _size(cache / "projects") - _size(cache / "toolkits"), busy


def _workspaces(parent: Path) -> dict[Path, _Marker]:
    files = [file for file in parent.glob(f"*/{_MARKER}") if not file.parent.is_symlink()]
    return {file.parent: read_cached(file, _Marker, _Marker()) for file in files}


def _remove(folder: Path) -> bool:
    """False if a build is using it."""
    with suppress(FileNotFoundError), _opened(folder) as descriptor:
        if not _try_lock(descriptor):
            return False
        for name in _OWN_FOLDERS:
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in (*_OWN_FILES, _MARKER):
            (folder / name).unlink(missing_ok=True)
        for empty in (folder / "report", folder):
            with suppress(OSError):
                empty.rmdir()
    return True


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _size(folder: Path | str) -> int:
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            total += _size(entry.path) if is_folder else entry.stat(follow_symlinks=False).st_size
    return total
