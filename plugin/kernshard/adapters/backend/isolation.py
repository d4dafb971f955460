"""Gives the temporary folders of an isolated build names that are the same in every build.

pip, build and uv install the build requirements into a new folder each time. Its name would reach
`__FILE__` and debug information, so that the store could not find what was compiled from there.
"""

import re
import sys
from pathlib import Path

from kernshard.driver.paths import make_link

PACKAGES_LINK = "kernshard/packages.link"
_TEMPORARY = re.compile(r".*/(?:(?:pip-)?build-env-[a-z0-9_]{8}|builds-v\d+/\.tmp\w+)(?=/)")


def link_temporary_folders(build_dir: Path) -> dict[str, Path]:
    """Each folder with its link. Where the packages lie in it differs by Python and frontend."""
    links = {}
    for entry in sys.path:
        # The packages that `build-system.requires` names are where Kernshard is.
        if (environment := _TEMPORARY.match(entry)) and Path(entry, "kernshard").is_dir():
            links = {environment[0]: "kernshard/environment.link", entry: PACKAGES_LINK}
    return {root: make_link(build_dir.resolve() / link, Path(root)) for root, link in links.items()}
