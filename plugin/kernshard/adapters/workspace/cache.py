"""The cache folder: the store, and a workspace for each checkout."""

import hashlib
import os
import re
import shutil
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs

from kernshard.adapters.workspace.folders import locked, remove_places, remove_tree
from kernshard.core.errors import KernshardError
from kernshard.core.files import read_cached, write_if_changed
from kernshard.core.machine import can_build_in, own_folder
from kernshard.core.records import REPORT_FILES
from kernshard.driver.store import Store
from kernshard.driver.toolchain.wheels import TOOLKIT_MARKER
from kernshard.spec import Spec
from kernshard.spec.settings import Settings

_MARKER = "kernshard-workspace.json"
_PARTS = ("projects", "store", "toolkits")
_KEPT_BY_EARLIER_RELEASES = "builds"
# With those and its build folders, all that Kernshard puts into a workspace. Nothing else goes.
_OWN_FILES = ("history.json", *(f"report/{name}" for name in REPORT_FILES.values()), _MARKER)


class _Marker(msgspec.Struct):
    project: str = ""


@dataclass(frozen=True)
class Workspace:
    project: Path
    folder: Path
    report_folder: Path

    @property
    def history_file(self) -> Path:
        return self.folder / "history.json"

    def create(self) -> None:
        if not can_build_in(self.folder):
            raise KernshardError(
                f"cache-dir: files cannot be written and run in {self.folder}\n"
                "  Name another folder, for example with KERNSHARD_CACHE_DIR."
            )
        _make_private(self.folder.parent)
        project = os.fsencode(self.project).decode(errors="replace")
        write_if_changed(self.folder / _MARKER, msgspec.json.encode(_Marker(project)))

    def tidy_cache(self, store: Store | None) -> None:
        """Bound the store, and remove what dead builds and checkouts that are gone have left."""
        if store:
            store.trim()
        for folder, project in _workspaces(self.folder.parent).items():
            is_gone = not os.path.isdir(project)  # noqa: PTH112 - never raises
            if _remove_builds(folder) and is_gone and folder != self.folder:
                _remove_records(folder)


def cache_folder(settings: Settings) -> Path:
    """`cache-dir`; else the user's cache folder if it can be used, or one for temporary files."""
    if settings.cache_dir:
        return Path(settings.cache_dir)
    with suppress(RuntimeError):  # there is no home folder
        usual = Path(platformdirs.user_cache_dir("kernshard"))
        if usual.is_absolute() and can_build_in(usual / "projects"):
            return usual
    return own_folder(Path(tempfile.gettempdir()), "kernshard-cache")


def open_store(settings: Settings) -> Store | None:
    """None if it is turned off, or cannot be had: a build can do without it."""
    folder = cache_folder(settings) / "store"
    if settings.store:
        with suppress(OSError):
            _make_private(folder)
            return Store(folder, settings.cache_bytes)
    return None


def workspace_of(spec: Spec) -> Workspace:
    project = spec.file.parent.resolve()
    name = re.sub(r"[^A-Za-z0-9]+", "-", project.name)[:32]
    digest = hashlib.sha256(os.fsencode(project)).hexdigest()[:12]
    folder = cache_folder(spec.settings) / "projects" / f"{name}-{digest}"
    return Workspace(project, folder, Path(spec.settings.report_dir or folder / "report"))


def clean(cache: Path) -> tuple[int, list[str]]:
    """Empty the cache. Returns the bytes freed, and the projects kept since they are building."""
    before = sum(_size(cache / name) for name in _PARTS)
    busy = []
    for folder, project in _workspaces(cache / "projects").items():
        if _remove_builds(folder):
            _remove_records(folder)
        else:
            busy.append(project)
    Store(cache / "store", 0).trim()
    for marker_file in cache.glob(f"toolkits/*/{TOOLKIT_MARKER}") if not busy else ():
        shutil.rmtree(marker_file.parent)
    _remove_if_empty(*cache.glob("store/??"), *(cache / name for name in _PARTS))
    return before - sum(_size(cache / name) for name in _PARTS), busy


def _make_private(folder: Path) -> None:
    """It will hold the user's code and defines. An archive may have given it another mode."""
    folder.parent.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
    folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
    if stat.S_IMODE(folder.stat().st_mode) != stat.S_IRWXU:
        folder.chmod(stat.S_IRWXU)


def _workspaces(parent: Path) -> dict[Path, str]:
    """Each with the folder of its checkout."""
    files = [file for file in parent.glob(f"*/{_MARKER}") if not file.parent.is_symlink()]
    return {file.parent: read_cached(file, _Marker, _Marker()).project for file in files}


def _remove_builds(workspace: Path) -> bool:
    """False if a build is using one."""
    with locked(workspace) as is_free:  # which is how a build of an earlier release shows
        if is_free:
            remove_tree(workspace / _KEPT_BY_EARLIER_RELEASES)
        return is_free and remove_places(workspace)


def _remove_records(workspace: Path) -> None:
    remove_tree(workspace / "bench")
    for name in _OWN_FILES:
        (workspace / name).unlink(missing_ok=True)
    _remove_if_empty(workspace / "report", workspace)


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _size(folder: Path | str) -> int:
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            total += _size(entry.path) if is_folder else entry.stat(follow_symlinks=False).st_size
    return total
