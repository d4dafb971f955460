"""Where the data that ships with Kernshard is installed."""

from importlib import resources
from pathlib import Path


def cmake_folder() -> Path:
    return _folder("kernshard.cmake")


def templates_folder() -> Path:
    return _folder("kernshard.kernel_templates")


def _folder(package: str) -> Path:
    # An editable install gives a view of several folders, so ask it for a file.
    return Path(str(resources.files(package) / "__init__.py")).parent
