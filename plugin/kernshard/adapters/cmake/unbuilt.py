"""Names the families that no call in a CMake project has taken."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from kernshard.core.errors import KernshardError
from kernshard.spec import find_spec
from kernshard.spec.table import read_toml

Call = tuple[Path, Sequence[str]]
"""A project, and the families that were named. None at all stands for every one."""


def unbuilt_warnings(projects: Iterable[Path], calls: Iterable[Call]) -> Iterator[str]:
    """Only warnings, since a project may add a family under a condition."""
    taken = [(find_spec(project).resolve(), families) for project, families in calls]
    for file in dict.fromkeys(find_spec(project).resolve() for project in projects):
        lists = [families for spec, families in taken if spec == file]
        way_out = (
            "Add it to the FAMILIES of kernshard_add_library or kernshard_add_shards"
            if lists
            else "Call kernshard_add_library after find_package(Kernshard CONFIG REQUIRED)"
        )
        for name, place in _declared(file).items():
            if not any(name in families or not families for families in lists):
                yield (
                    f"{place}: no CMake call takes this family, so it is not built\n"
                    f"  {way_out}, unless this build is meant to go without it."
                )


def _declared(file: Path) -> dict[str, str]:
    """The place of each family. A spec that nothing uses is not checked, and stops no build."""
    try:
        table: Any = read_toml(file)
    except (KernshardError, OSError):
        return {}
    is_nested = file.name == "pyproject.toml" or "tool" in table
    path = ["tool", "kernshard", "families"] if is_nested else ["families"]
    for key in path:
        table = table.get(key)
        if not isinstance(table, dict):
            return {}
    return {name: f"{file}: {'.'.join(path)}.{name}" for name in table}
