"""Brings a folder of generated files up to date."""

from collections.abc import Mapping
from pathlib import Path


def write_if_changed(file: Path, text: str) -> None:
    """Leave an unchanged file alone, so that nothing that depends on it is rebuilt."""
    content = text.encode()
    if not file.is_file() or file.read_bytes() != content:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def synchronize(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """Make `folder` hold exactly `files`, by relative path. Returns the orphans that it removed."""
    for name, text in files.items():
        write_if_changed(folder / name, text)
    wanted = {folder / name for name in files}
    orphans = [file for file in folder.rglob("*") if file.is_file() and file not in wanted]
    for orphan in orphans:
        orphan.unlink()
    return orphans
