"""Brings a folder of generated files up to date."""

from collections.abc import Mapping
from pathlib import Path

from kernshard.core.files import write_if_changed


def synchronize(folder: Path, files: Mapping[str, str | bytes]) -> list[Path]:
    """Make `folder` hold exactly `files`, by relative path. Returns the orphans that it removed."""
    for name, text in files.items():
        write_if_changed(folder / name, text)
    wanted = {folder / name for name in files}
    orphans = [file for file in folder.rglob("*") if file.is_file() and file not in wanted]
    for orphan in orphans:
        orphan.unlink()
    return orphans
