"""Reads the table `budgets`."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from kernshard.core.errors import Problems
from kernshard.core.records import Budgets
from kernshard.core.units import parse_size
from kernshard.spec.table import read_fields


class BudgetTable(msgspec.Struct, rename="kebab"):
    """Limits beyond which `kernshard report` fails."""

    cpu_seconds: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="CPU time of the whole build.")
    ] = None
    peak_memory: Annotated[
        str | int | None, Meta(description="Peak memory of all jobs together.")
    ] = None
    wheel_size: Annotated[str | int | None, Meta(description="The size of the wheel.")] = None


def read_budgets(table: dict[str, Any], prefix: str, problems: Problems) -> Budgets:
    values = read_fields(table, BudgetTable, prefix, problems)
    sizes = {}
    for name in sorted(values.keys() - {"cpu_seconds"}):
        with problems.at(prefix + name.replace("_", "-")):
            sizes[name] = parse_size(values[name])
    return Budgets(values.get("cpu_seconds"), sizes.get("peak_memory"), sizes.get("wheel_size"))
