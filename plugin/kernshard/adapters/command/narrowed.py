"""Keeps a later build from taking this run's narrowed files for up to date.

A build tool cannot know that an object has fewer images than its command asks for. So when the run
ends, however it ends, each such file is dated before its source. Until then they are listed in a
journal. As a script this waits for a run's end, so it loads little.
"""

import fcntl
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

FOLDER = "narrowed"
_MARGIN_SECONDS = 2  # for file systems with coarse dates


class Journal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._oldest_source: float | None = None

    def add_compile(self, output: Path, source: Path) -> None:
        """Call this before the file is written."""
        with suppress(FileNotFoundError):  # the compiler will say so
            date = source.stat().st_mtime
            self._oldest_source = min(date, self._oldest_source or date)
            self._add(output, self._oldest_source)

    def add_link(self, output: Path) -> None:
        """Any link may take a narrowed object, and setuptools compares modules with sources."""
        if self._oldest_source is not None:
            self._add(output, self._oldest_source)

    def _add(self, file: Path, date: float) -> None:
        print(json.dumps([str(file), date - _MARGIN_SECONDS]), file=self._stream, flush=True)


@contextmanager
def journal(cache: Path) -> Iterator[Journal]:
    """The run holds a lock on it. Another process waits for that, in case the run is killed."""
    import subprocess
    import tempfile

    (cache / FOLDER).mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=cache / FOLDER, suffix=".new")
    with open(descriptor, "w") as stream:  # noqa: PTH123
        fcntl.flock(stream, fcntl.LOCK_EX)
        file = Path(name).rename(Path(name).with_suffix(".json"))
        nowhere = subprocess.DEVNULL
        watcher = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, file],
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            start_new_session=True,
        )
        try:
            yield Journal(stream)
        finally:
            _settle(file)
            watcher.kill()
            watcher.wait()


def settle_abandoned(cache: Path) -> None:
    """The journals of runs that were killed together with their watchers."""
    for file in cache.glob(f"{FOLDER}/*.json"):
        _settle_when_free(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _settle_when_free(file: Path, lock: int) -> None:
    with suppress(FileNotFoundError, BlockingIOError), file.open() as stream:
        fcntl.flock(stream, lock)
        _settle(file)


def _settle(file: Path) -> None:
    for line in file.read_text().splitlines():
        with suppress(OSError, ValueError):  # pip has removed its folder, or the line is cut short
            name, date = json.loads(line)
            os.utime(name, (date, date))
    file.unlink(missing_ok=True)


if __name__ == "__main__":
    _settle_when_free(Path(sys.argv[1]), fcntl.LOCK_EX)
