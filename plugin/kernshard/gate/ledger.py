"""Lets the builds of one user see what memory the others have been promised."""

import fcntl
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from kernshard.core.files import read_cached, try_lock
from kernshard.core.machine import own_folder
from kernshard.gate.client import kill_group

# A suspended build (Ctrl-Z) stops writing, and must not hold the others up.
_SILENT_SECONDS = 5.0
# Nor must one that was suspended in its turn, which otherwise lasts a millisecond.
_LONGEST_TURN = 0.25


class Entry(msgspec.Struct):
    promised: int = 0
    """Bytes that its steps will take, beyond what they hold already."""
    groups: list[tuple[int, float]] = []
    """The process group of each running step, and when its leader started."""
    busy: bool = False
    starving_since: float | None = None
    written: float = 0.0


class Ledger:
    """A folder with a file for each build. A build holds a lock on its file while it lives."""

    def __init__(self, parent: Path = Path("/tmp")) -> None:
        # Not TMPDIR or the cache folder: two builds must agree on this whatever their settings.
        self._open = ExitStack()
        try:
            self._enter(own_folder(parent, "kernshard"))
        except OSError:  # then this build goes by the free memory alone
            self._enter(Path(self._open.enter_context(tempfile.TemporaryDirectory())))

    def _enter(self, folder: Path) -> None:
        self._file = folder / f"{secrets.token_hex(8)}.json"
        self._turn = os.open(folder, os.O_RDONLY)
        self._open.callback(os.close, self._turn)
        self._is_stalled = False
        # It is locked before it has its name, so that no other build takes it for a dead one's.
        unnamed = self._file.with_suffix(".new")
        self._own = self._open.enter_context(unnamed.open("wb", buffering=0)).fileno()
        fcntl.flock(self._own, fcntl.LOCK_EX)
        unnamed.rename(self._file)
        self.others()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """While one build reads, decides and writes, the others wait, though not for long."""
        deadline = time.monotonic() + (0 if self._is_stalled else _LONGEST_TURN)
        while not (has_turn := try_lock(self._turn)) and time.monotonic() < deadline:
            time.sleep(0.001)
        self._is_stalled = not has_turn
        try:
            yield
        finally:
            fcntl.flock(self._turn, fcntl.LOCK_UN)

    def others(self) -> list[Entry]:
        """The other live builds. What a dead one left running is killed."""
        entries = []
        for file in self._file.parent.glob("*.json"):
            if file != self._file:
                entry = read_cached(file, Entry, Entry())
                if not _is_alive(file):
                    _clear_away(file, entry)
                elif time.time() - entry.written < _SILENT_SECONDS:
                    entries.append(entry)
        return entries

    def write(self, entry: Entry) -> None:
        entry.written = time.time()
        with suppress(OSError):  # on a full disk, the others take this build for a silent one
            os.ftruncate(self._own, os.pwrite(self._own, msgspec.json.encode(entry), 0))

    def close(self) -> None:
        self._file.unlink(missing_ok=True)
        self._open.close()


def _is_alive(file: Path) -> bool:
    with suppress(FileNotFoundError), file.open() as stream:
        return not try_lock(stream.fileno(), fcntl.LOCK_SH)
    return False


def _clear_away(file: Path, entry: Entry) -> None:
    for group, created in entry.groups:
        with suppress(psutil.Error):
            if psutil.Process(group).create_time() == created:  # else the number was reused
                kill_group(group)
    file.unlink(missing_ok=True)
