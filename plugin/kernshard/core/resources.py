"""Where the data that ships with Kernshard is installed."""

import os
from importlib import resources
from pathlib import Path

STEADY_PACKAGES = "_KERNSHARD_PACKAGES"
"""The variable that names a link to an isolated build's packages, the same in every build."""


def cmake_folder() -> Path:
    return _folder("kernshard.cmake")


def templates_folder() -> Path:
    """Generated headers hold this path, so it should not be a temporary one."""
    folder = _folder("kernshard.kernel_templates")
    linked = Path(os.environ.get(STEADY_PACKAGES, os.devnull), "kernshard/kernel_templates")
    return linked if linked.is_dir() and linked.samefile(folder) else folder


def _folder(package: str) -> Path:
    # An editable install gives a view of several folders, so ask it for a file.
    return Path(str(resources.files(package) / "__init__.py")).parent
