"""From families and targets to shards. Everything here is a pure function."""

from collections.abc import Sequence
from dataclasses import replace

from kernshard.core.arch import Image, Target
from kernshard.shards.plan.layouts import OURS, Layout
from kernshard.shards.plan.model import FamilyPlan, Group, Instantiation, Plan, Pruned, Shard
from kernshard.shards.plan.packing import pack
from kernshard.shards.plan.pruning import prune
from kernshard.shards.plan.sources import finished, separated
from kernshard.spec import Family
from kernshard.spec.costs import Costs

__all__ = ["FamilyPlan", "Instantiation", "Plan", "Pruned", "Shard", "make_plan"]


def make_plan(
    families: Sequence[Family],
    targets: Sequence[Target],
    jobs: int,
    costs: Costs = Costs(),
    layout: Layout = OURS,
) -> Plan:
    """Plan all of a project's families together, since they share the cores."""
    family_plans = tuple(prune(family, targets) for family in families)
    groups = [layout.apply(group, targets) for entry in family_plans for group in entry.groups]
    parts = [part for group in _merged(groups) for part in separated(group)]
    shards = tuple(finished(shard, costs) for shard in pack(parts, jobs, costs))
    return Plan(tuple(targets), jobs, family_plans, shards)


def _merged(groups: list[Group]) -> list[Group]:
    """Groups that differ only in their tiers become one when a layout drops the tiers."""
    merged: dict[tuple[str, tuple[Image, ...]], Group] = {}
    for group in groups:
        place = (group.family.name, group.images)
        before = merged[place].instantiations if place in merged else ()
        merged[place] = replace(group, instantiations=before + group.instantiations)
    return list(merged.values())
