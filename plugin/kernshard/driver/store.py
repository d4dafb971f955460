"""The outputs of steps, found by a digest of all that the step read.

An entry is one file: its parts, each after its length, and then a digest of the key and all that.
It gets its name only once it is whole, and one whose digest is wrong is taken for missing. So the
store needs no lock, and holds nothing that ties it to a folder or a machine.
"""

import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_ENTRY = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{8})?")
_LENGTH_BYTES, _DIGEST_BYTES = 8, 32
# A write takes moments, so a partial entry of this age was left by a build that was killed.
_ABANDONED_SECONDS = 3600
_LAST_BYTES = 1 << 26


class Store:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder = folder
        self._limit = limit
        self._added = 0

    def get(self, key: str) -> list[bytes] | None:
        file = self._file(key)
        try:
            data = memoryview(file.read_bytes())
        except OSError:
            return None
        if _seal(key, [data[:-_DIGEST_BYTES]]) != data[-_DIGEST_BYTES:]:
            return None
        with suppress(OSError):  # a store may be read-only
            os.utime(file)
        parts, rest = [], data[:-_DIGEST_BYTES]
        while rest:
            end = _LENGTH_BYTES + int.from_bytes(rest[:_LENGTH_BYTES], "little")
            parts.append(bytes(rest[_LENGTH_BYTES:end]))
            rest = rest[end:]
        return parts

    def put(self, key: str, parts: Sequence[bytes]) -> None:
        """A build does without an entry that cannot be written."""
        pieces = [p for part in parts for p in (len(part).to_bytes(_LENGTH_BYTES, "little"), part)]
        size, file = sum(map(len, pieces)), self._file(key)
        partial = file.with_suffix(f".{secrets.token_hex(4)}")
        try:
            file.parent.mkdir(exist_ok=True)
            if size > min(self._limit, spare_bytes(self.folder)):
                return
            with partial.open("wb") as stream:
                stream.writelines([*pieces, _seal(key, pieces)])
            partial.replace(file)
        except OSError:
            with suppress(OSError):
                partial.unlink()
        self._added += size
        if self._added > self._limit // 10:
            self.trim()

    def trim(self, limit: int | None = None) -> None:
        """Remove the entries that have gone unused for longest, until the rest fit."""
        self._added = 0
        room = self._limit if limit is None else limit
        for used, size, file in sorted(self._entries(), reverse=True):
            room -= size
            is_partial = file.rpartition("/")[2].count(".")
            if room < 0 or (is_partial and used < time.time() - _ABANDONED_SECONDS):
                with suppress(OSError):
                    Path(file).unlink()

    def _file(self, key: str) -> Path:
        return self.folder / key[:2] / key

    def _entries(self) -> Iterator[tuple[float, int, str]]:
        """When each was last used, its size and its path."""
        for folder in self.folder.glob("[0-9a-f][0-9a-f]"):
            with suppress(OSError), os.scandir(folder) as files:
                for file in (file for file in files if _ENTRY.fullmatch(file.name)):
                    with suppress(OSError):  # another build has just removed it
                        yield file.stat().st_mtime, file.stat().st_size, file.path


def spare_bytes(folder: Path) -> int:
    """What its disk has free, but for the last of it. A build needs that more than the store."""
    return shutil.disk_usage(folder).free - _LAST_BYTES


def _seal(key: str, pieces: Sequence[bytes | memoryview]) -> bytes:
    digest = hashlib.sha256(key.encode())
    for piece in pieces:
        digest.update(piece)
    return digest.digest()
