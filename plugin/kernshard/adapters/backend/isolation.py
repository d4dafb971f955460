"""Gives the temporary folders of an isolated build names that are the same in every build.

pip, build and uv install the build requirements into a new folder each time. Its name would reach
`__FILE__` and debug information, so that the store could not find what was compiled from there.
"""

import re
from pathlib import Path

import kernshard
from kernshard.driver.paths import make_link

PACKAGES_LINK = "kernshard/packages.link"
_TEMPORARY = re.compile(r".*/(?:(?:pip-)?build-env-[a-z0-9_]{8}|builds-v\d+/\.tmp\w+)(?=/)")


def link_temporary_folders(build_dir: Path) -> dict[str, Path]:
    """Each folder with its link. Where the packages lie in it differs by Python and frontend."""
    packages = str(Path(kernshard.__file__).parents[1])
    if not (environment := _TEMPORARY.match(packages)):
        return {}
    links = {environment[0]: "kernshard/environment.link", packages: PACKAGES_LINK}
    return {root: make_link(build_dir.resolve() / link, Path(root)) for root, link in links.items()}
