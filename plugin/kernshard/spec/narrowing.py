"""Applies the settings `only` and `only-called` to a project's families."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernshard.core.errors import located
from kernshard.spec.axes import CUDA_NAMES
from kernshard.spec.condition import read_condition
from kernshard.spec.dispatch_log import read_calls
from kernshard.spec.domains import Domains, Kind, option_domain
from kernshard.spec.family import Family, Label, Narrowing
from kernshard.spec.settings import Settings


def narrowed(
    families: Sequence[Family], settings: Settings, places: Mapping[str, str]
) -> tuple[Family, ...]:
    condition, calls, reasons = None, None, []
    if settings.only.strip() and families:
        domains = _domains(families)
        with located(places["only"]):
            condition = read_condition(settings.only, [*domains, *CUDA_NAMES], domains)
        reasons.append(f"only = {condition.text}")
    if settings.only_called:
        with located(places["only_called"]):
            calls = read_calls(Path(settings.only_called))
        reasons.append(f"only-called = {Path(settings.only_called).name}")
    if not reasons:
        return tuple(families)

    def narrow(family: Family) -> Family:
        seen = {"family", *family.columns, *family.derived, *family.options}
        seen |= set(CUDA_NAMES) if family.language == "cuda" else set()
        if family.exports and not condition:
            return family
        description = " and ".join(reasons)
        if condition and not seen.issuperset(condition.names):
            return replace(family, narrowing=Narrowing(description, None, frozenset()))
        keys = None
        if calls is not None and not family.exports:  # only a dispatch of ours writes the log
            keys = frozenset(
                k for k in family.all_keys() if (family.name, family.key_text(k)) in calls
            )
        return replace(family, narrowing=Narrowing(description, condition, keys))

    return tuple(map(narrow, families))


def _domains(families: Sequence[Family]) -> Domains:
    """What each name can be in any one of the families, since `only` speaks of them all."""
    found: dict[str, list[Label | Kind]] = defaultdict(list, family=[f.name for f in families])
    for family in families:
        for name, (_, column) in family.columns.items():
            found[name] += column.values()
        for name, value in family.options.items():
            found[name] += option_domain(value)
        for name in family.derived:
            found[name].append(Kind.UNKNOWN)
    return {name: list(dict.fromkeys(members)) for name, members in found.items()}
