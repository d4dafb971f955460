"""Finds and reads a project's spec."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from kernshard.core.bounds import PROJECT_KEYS
from kernshard.core.errors import KernshardError, Problems, located
from kernshard.core.records import Budgets
from kernshard.spec.budgets import read_budgets
from kernshard.spec.costs import Costs, read_costs, with_shipped
from kernshard.spec.family import Family, Option
from kernshard.spec.family_reader import read_family
from kernshard.spec.narrowing import narrowed
from kernshard.spec.options import read_options
from kernshard.spec.settings import NAMES, TABLES, Settings, read_settings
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
    options: dict[str, Option]

    @property
    def uses_cuda(self) -> bool:
        return any(family.language == "cuda" for family in self.families)

    @cached_property
    def costs(self) -> Costs:
        templates = {f.name: f.template_file.parent for f in self.families if f.template_file}
        return with_shipped(read_costs(self.file.parent), templates)


def find_spec(project: Path) -> Path:
    """The spec of a project, given its folder or the file itself."""
    for file in (project, project / "kernshard.toml", project / "pyproject.toml"):
        if file.is_file():
            return file
    raise KernshardError(f"{project}: there is no pyproject.toml or kernshard.toml here")


def read_spec(file: Path, env: Mapping[str, str], defines: Mapping[str, str] | None = None) -> Spec:
    """Read and check a spec, given CMake's variables. The error lists every mistake in it."""
    return _read(read_toml(file), file, env, defines or {})


def spec_near(project: Path, env: Mapping[str, str]) -> Spec:
    """The spec of a project, or an empty one with the environment's settings if it has none."""
    try:
        file = find_spec(project)
    except KernshardError:
        return _read({}, project / "kernshard.toml", env, {})
    return read_spec(file, env)


def _read(table: _Table, file: Path, env: Mapping[str, str], defines: Mapping[str, str]) -> Spec:
    prefix = f"{file.name}: "
    problems = Problems()
    if file.name == "pyproject.toml" or "tool" in table:
        for key in (key for key in table if key in {"kernshard", *TABLES, *NAMES}):
            inside = "tool.kernshard" + f".{key}" * (key != "kernshard")
            problems.add(prefix + key, f"this would be ignored here; write it as {inside}")
        prefix += "tool.kernshard."
        with located(prefix.removesuffix(".")):
            tools = convert(table.get("tool", {}), _Table)
            table = convert(tools.get("kernshard", {}), _Table)
            for name in get_close_matches("kernshard", tools.keys() - {"kernshard"}, cutoff=0.85):
                raise KernshardError(f"tool.{name} would be ignored; correct its spelling")

    folder = file.absolute().parent
    tables: dict[str, _Table] = {key: {} for key in TABLES}
    for key in tables:
        with problems.at(prefix + key):
            tables[key] = convert(table.pop(key, {}), _Table)
    budgets = read_budgets(tables["budgets"], f"{prefix}budgets.", problems)
    options = read_options(tables["options"], defines, f"{prefix}options.", problems)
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
                families[name.upper()] = read_family(name, entry, folder, place, options)
            except KernshardError as error:
                problems.messages += error.messages
    if (keys := sum(family.key_count for family in families.values())) > PROJECT_KEYS:
        problems.add(
            f"{prefix}families",
            f"{keys:,} keys are over the limit of {PROJECT_KEYS:,} for a project\n"
            "  Write axes that `where` prunes together as one list of tables.",
        )
    problems.raise_any()
    return Spec(
        file.absolute(),
        prefix,
        settings,
        budgets,
        narrowed(list(families.values()), settings, places),
        options,
    )
