"""A plan as JSON, and the sentences that say what it leaves out."""

from typing import Any

from kernshard.core.arch import format_targets
from kernshard.core.units import count
from kernshard.shards.plan.model import FamilyPlan, Plan, Pruned
from kernshard.shards.plan.sources import left_alone
from kernshard.spec import Family
from kernshard.spec.options import as_define


def plan_json(plan: Plan) -> dict[str, Any]:
    return {
        "targets": [str(target) for target in plan.targets],
        "jobs": plan.jobs,
        "shards": [
            {
                "name": shard.name,
                "family": shard.family.name,
                "gencodes": [image.gencode for image in shard.images],
                "keys": [shard.family.labels(key) for key in shard.keys],
                "key_texts": [shard.family.key_text(key) for key in shard.keys],
                "instantiations": [member.text for member in shard.instantiations],
                "form": shard.family.form,
                "shard_size": shard.family.shard_size,
                "threads": shard.threads,
                "spare_threads": 0,  # a documented field
                "predicted_seconds": round(shard.cost, 2),
                "predicted_bytes": shard.peak_bytes,
            }
            for shard in plan.shards
        ],
        "pruned": [
            {
                "family": entry.family.name,
                "target": pruned.target and str(pruned.target),
                "reason": why_pruned(entry.family, pruned),
                "keys": [entry.family.labels(key) for key in pruned.keys],
            }
            for entry in plan.families
            for pruned in entry.pruned
        ],
        "alone": [
            {"family": entry.family.name, "file": file, "reason": reason}
            for entry in plan.families
            for file, reason in left_alone(plan, entry).items()
        ],
        "options": {
            name: as_define(value)
            for entry in plan.families
            for name, value in entry.family.options.items()
        },
        "tiered_families": [entry.family.name for entry in plan.families if entry.family.tiers],
        "warnings": [text for entry in plan.families if (text := coverage_warning(plan, entry))],
        "uncovered": [
            {"family": entry.family.name, "target": str(target)}
            for entry in plan.families
            for target in plan.uncovered(entry)
        ],
    }


def why_pruned(family: Family, pruned: Pruned) -> str:
    if pruned.reason == "only" and family.narrowing:
        return f"narrowed by {family.narrowing.description}"
    if pruned.reason == "tiers":
        return f"no tier serves it (tiers: {', '.join(map(str, family.tiers))})"
    read = {name for rule in (*family.where, *family.derived.values()) for name in rule.names}
    options = ", ".join(f"{n}={as_define(v)}" for n, v in family.options.items() if n in read)
    conditions = "; ".join(condition.text for condition in family.where)
    return f"`where` is false{f' with {options}' if options else ''}: {conditions}"


def summary(plan: Plan, entry: FamilyPlan) -> str:
    family = entry.family
    keys = sum(len(group.keys) for group in entry.groups)
    shards = sum(shard.family.name == family.name for shard in plan.shards)
    total = count(family.key_count, "file" if family.sources else "key")
    return f"{family.name}: {keys} of {total} in {count(shards, 'shard')}"


def coverage_warning(plan: Plan, entry: FamilyPlan) -> str | None:
    family, uncovered = entry.family, plan.uncovered(entry)
    if family.narrowing:
        return f"this build is narrowed by {family.narrowing.description}"
    gap = f"target {format_targets(uncovered)} is not covered by any kernel"
    if entry.pruned and not entry.groups:
        reasons = dict.fromkeys(why_pruned(family, pruned) for pruned in entry.pruned)
        return (
            f"{family.name}: {gap if uncovered else 'every key is pruned'}, so nothing of this "
            f"family is built: {'; '.join(reasons)}\n"
            f"  Change that in {family.place}, unless this build is meant to go without it."
        )
    return f"{family.name}: {gap}" if uncovered else None
