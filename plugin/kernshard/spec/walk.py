"""Tells a project's own files from those that tools have put among them."""

import os
from collections.abc import Iterator
from pathlib import Path


def is_generated_folder(folder: Path) -> bool:
    """Whether it is a build folder or a virtual environment."""
    return (folder / "CMakeFiles").exists() or (folder / "pyvenv.cfg").exists()


def project_files(project: Path) -> Iterator[Path]:
    """Its files, without those in hidden and generated folders."""
    for parent, folders, files in os.walk(project):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not is_generated_folder(Path(parent, name))
        )
        yield from (Path(parent, name) for name in sorted(files))
