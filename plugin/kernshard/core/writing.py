"""Writes a file so that no kill leaves half of it. The driver loads this, so it imports little."""

import os
from contextlib import suppress
from pathlib import Path


def write_whole(file: Path, data: bytes, executable: bool = False) -> None:
    """Whenever this fails or is killed, `file` has its old content or its new one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        if executable:
            partial.chmod(0o755)
        partial.replace(file)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(file)) from None
