"""Keeps the shards of a used build folder, so that an edit compiles only what is new."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from kernshard.core.planned import PlannedShard
from kernshard.shards.plan.model import Group, Plan, Shard
from kernshard.shards.plan.packing import pack, shard_name
from kernshard.shards.plan.pricing import price
from kernshard.shards.plan.timeline import shards_wall_time
from kernshard.spec.costs import Costs

# Repacking costs one full build now, so the old shards must waste about as much in a later one.
_WASTEFUL = 2.0


def keep(fresh: Plan, compiled: Sequence[PlannedShard], costs: Costs) -> Plan:
    """`fresh`, with the compiled shards that are wanted whole, and the other keys packed anew."""
    kept: list[Shard] = []
    rest = []
    # Shards of files are named after their content, so they stay as they are without help.
    files = [shard for shard in fresh.shards if shard.family.sources]
    for group in (g for entry in fresh.families if not entry.family.sources for g in entry.groups):
        family = group.family
        identity = (family.name, [image.gencode for image in group.images], family.shard_size)
        wanted = {member.text: member for member in group.instantiations}
        for old in compiled:
            if (old.family, old.gencodes, old.shard_size) == identity and wanted.keys() >= set(
                old.instantiations
            ):
                part = replace(group, instantiations=tuple(map(wanted.pop, old.instantiations)))
                kept.append(_as_shard(part, old, fresh.jobs, costs))
        if wanted:
            rest.append(replace(group, instantiations=tuple(wanted.values())))
    if not kept:
        return fresh

    taken = {shard.name for shard in kept}
    new = [_renamed(shard, taken) for shard in pack(rest, fresh.jobs, costs)]
    shards = sorted([*new, *kept, *files], key=lambda shard: -shard.cost)
    times = [shards_wall_time(layout, fresh.jobs) for layout in (shards, fresh.shards)]
    # With nothing new to compile, no layout is poor enough to be worth a build.
    return (
        fresh if new and times[0] > _WASTEFUL * times[1] else replace(fresh, shards=tuple(shards))
    )


def _as_shard(group: Group, old: PlannedShard, jobs: int, costs: Costs) -> Shard:
    reserved = min(old.threads - old.spare_threads, jobs)
    priced = price(group, costs.families.get(group.family.name), reserved)
    shard = priced.shard(old.name, 0, len(priced))
    spare = min(old.threads, jobs) - shard.threads
    return replace(shard, instantiations=group.instantiations, spare_threads=spare)


def _renamed(shard: Shard, taken: set[str]) -> Shard:
    name = next(n for i in itertools.count() if (n := shard_name(shard, i)) not in taken)
    taken.add(name)
    return replace(shard, name=name)
