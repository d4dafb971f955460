"""Writes files whole or not at all, and reads those that Kernshard stores."""

import fcntl
from pathlib import Path
from typing import TypeVar

import msgspec

from kernshard.core.bounds import read_bounded
from kernshard.core.errors import KernshardError
from kernshard.core.writing import write_whole

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    version: int


def write_if_changed(file: Path, content: str | bytes, executable: bool = False) -> None:
    """Leave an unchanged file alone, so that nothing that depends on it is rebuilt."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if not file.is_file() or file.read_bytes() != data:
        write_whole(file, data, executable)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    """False if another process holds the lock."""
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def read_stored(file: Path, kind: type[T], newest: int, what: str) -> T:
    """Read a file that users keep. One from a later release is refused, not misread."""
    try:
        text = read_bounded(file, what)
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > newest:
            raise KernshardError(
                f"{file}: this {what} has version {version}, and this Kernshard reads up to "
                f"{newest}\n  Upgrade Kernshard."
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise KernshardError(f"{file}: this is not a whole {what}: {error}") from None


def read_cached(file: Path, kind: type[T], default: T) -> T:
    """Read a file that Kernshard can do without."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return default
