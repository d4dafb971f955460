"""From families and targets to shards. Everything here is a pure function."""

from collections.abc import Sequence

from kernshard.arch import Target
from kernshard.plan.model import FamilyPlan, Instantiation, Plan, Pruned, Shard
from kernshard.plan.packing import pack
from kernshard.plan.pruning import prune
from kernshard.spec import Family

__all__ = ["FamilyPlan", "Instantiation", "Plan", "Pruned", "Shard", "make_plan"]


def make_plan(families: Sequence[Family], targets: Sequence[Target], jobs: int) -> Plan:
    """Plan all of a project's families together, since they share the cores."""
    family_plans = tuple(prune(family, targets) for family in families)
    groups = [group for family_plan in family_plans for group in family_plan.groups]
    return Plan(tuple(targets), jobs, family_plans, pack(groups, jobs))
