"""Finds and reads a project's spec."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernshard.errors import KernshardError, Problems, located
from kernshard.records import Budgets
from kernshard.spec.family import Family
from kernshard.spec.family_reader import read_family
from kernshard.spec.narrowing import narrowed
from kernshard.spec.settings import Settings, read_budgets, read_settings
from kernshard.spec.table import convert, read_toml

_Table = dict[str, Any]


@dataclass(frozen=True)
class Spec:
    file: Path
    prefix: str
    """What stands before a setting's name in a message."""
    settings: Settings
    budgets: Budgets
    families: tuple[Family, ...]

    @property
    def uses_cuda(self) -> bool:
        return any(family.language == "cuda" for family in self.families)


def find_spec(project: Path) -> Path:
    """The spec of a project, given its folder or the file itself."""
    for file in (project, project / "kernshard.toml", project / "pyproject.toml"):
        if file.is_file():
            return file
    raise KernshardError(f"{project}: there is no pyproject.toml or kernshard.toml here")


def read_spec(file: Path, env: Mapping[str, str]) -> Spec:
    """Read and check a spec. The error lists every mistake in it."""
    table = read_toml(file)
    prefix = f"{file.name}: "
    if file.name == "pyproject.toml" or "tool" in table:
        prefix += "tool.kernshard."
        with located(prefix.removesuffix(".")):
            table = convert(convert(table.get("tool", {}), _Table).get("kernshard", {}), _Table)

    problems = Problems()
    folder = file.absolute().parent
    tables: dict[str, _Table] = {"families": {}, "budgets": {}}
    for key in tables:
        with problems.at(prefix + key):
            tables[key] = convert(table.pop(key, {}), _Table)
    budgets = read_budgets(tables["budgets"], f"{prefix}budgets.", problems)
    settings, places = read_settings(table, prefix, folder, env, problems)

    families: dict[str, Family] = {}
    for name, entry in tables["families"].items():
        place = f"{prefix}families.{name}"
        if twin := families.get(name.upper()):
            problems.add(place, f"its macros would be those of {twin.name!r}; rename one")
        elif not isinstance(entry, dict):
            problems.add(place, "expected a table")
        else:
            try:
                families[name.upper()] = read_family(name, entry, folder, place)
            except KernshardError as error:
                problems.messages += error.messages
    problems.raise_any()
    return Spec(
        file.absolute(),
        prefix,
        settings,
        budgets,
        narrowed(list(families.values()), settings, places),
    )


def settings_near(folder: Path, env: Mapping[str, str]) -> Settings:
    """The settings of the project in `folder`, or the environment's alone if there is none."""
    try:
        file = find_spec(folder)
    except KernshardError:
        problems = Problems()
        settings, _ = read_settings({}, "", folder.absolute(), env, problems)
        problems.raise_any()
        return settings
    return read_spec(file, env).settings
