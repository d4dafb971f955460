"""Keeps the shards of an earlier build, so that an edit compiles only what is new."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from kernshard.shards.plan.model import Group, Plan, Shard
from kernshard.shards.plan.packing import numbered, pack
from kernshard.shards.plan.pricing import price
from kernshard.shards.plan.timeline import shards_wall_time
from kernshard.spec.costs import Costs

# Repacking costs one full build now, so the old shards must waste about as much in a later one.
_WASTEFUL = 2.0
# After an edit to their headers they are likely to be compiled anyway.
_WASTEFUL_IF_EDITED = 1.2


class Cut(msgspec.Struct, frozen=True):
    """What a shard of an earlier build held. Which targets its tiers serve may have changed."""

    name: str
    family: str
    tiers: tuple[str, ...]
    shard_size: int | None
    threads: int
    instantiations: tuple[str, ...]


def cut_of(shard: Shard) -> Cut:
    family, texts = shard.family, tuple(member.text for member in shard.instantiations)
    return Cut(shard.name, family.name, shard.tiers, family.shard_size, shard.threads, texts)


def keep(fresh: Plan, earlier: Sequence[Cut], is_edited: bool, costs: Costs) -> Plan:
    """`fresh`, with the earlier shards that are wanted whole, and the other keys packed anew."""
    kept: dict[str, Shard] = {}
    rest = []
    # Shards of files are named after their content, so they stay as they are without help.
    for group in (g for entry in fresh.families if not entry.family.sources for g in entry.groups):
        identity = (group.family.name, group.tiers, group.family.shard_size)
        wanted = {member.text: member for member in group.instantiations}
        for cut in earlier:
            is_alike = (cut.family, cut.tiers, cut.shard_size) == identity
            if is_alike and cut.name not in kept and wanted.keys() >= set(cut.instantiations):
                part = replace(group, instantiations=tuple(map(wanted.pop, cut.instantiations)))
                kept[cut.name] = _as_shard(part, cut, fresh.jobs, costs)
        if wanted:
            rest.append(replace(group, instantiations=tuple(wanted.values())))
    if not kept:
        return fresh

    families = {shard.family.name for shard in kept.values()}
    others = [shard for shard in fresh.shards if shard.family.name not in families]
    added = [group for group in rest if group.family.name in families]
    new = numbered(pack(added, fresh.jobs, costs), taken=kept)
    shards = sorted([*new, *kept.values(), *others], key=lambda shard: -shard.cost)
    old_time, fresh_time = (shards_wall_time(each, fresh.jobs) for each in (shards, fresh.shards))
    # With nothing to compile, no layout is poor enough to be worth a build.
    is_wasteful = old_time > (_WASTEFUL_IF_EDITED if is_edited else _WASTEFUL) * fresh_time
    return fresh if is_wasteful and (new or is_edited) else replace(fresh, shards=tuple(shards))


def _as_shard(group: Group, cut: Cut, jobs: int, costs: Costs) -> Shard:
    priced = price(group, costs.families.get(group.family.name), min(cut.threads, jobs))
    return replace(priced.shard(cut.name, 0, len(priced)), instantiations=group.instantiations)
