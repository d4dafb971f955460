"""Shards for files that exist already: one each, unless they may and can be packed."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from kernshard.shards.plan.model import FamilyPlan, Group, Instantiation, Plan, Shard
from kernshard.spec.costs import Costs, FamilyCosts
from kernshard.spec.packable import Packable


def separated(group: Group) -> Iterator[Group]:
    """The parts of a group within which any neighbours may share a shard."""
    family = group.family
    if not family.sources:
        yield group
        return
    packable = family.sources.packable if family.packs_sources else {}
    parts: dict[tuple[str, ...], list[Instantiation]] = defaultdict(list)
    for member in group.instantiations:
        file = packable.get(member.text)
        parts[file.prelude if isinstance(file, Packable) else ()].append(member)
    for prelude, members in parts.items():
        own = family if prelude else replace(family, shard_size=1)
        yield Group(own, group.images, tuple(members))


def finished(shard: Shard, costs: Costs) -> Shard:
    """A shard of files is named after them, so that a new file renames no other's."""
    family = shard.family
    if not family.sources:
        return shard
    files = [member.text for member in shard.instantiations]
    stem = re.sub(r"[^A-Za-z0-9]+", "_", PurePath(files[0]).stem)[-56:]
    digest = hashlib.sha256(ascii(files).encode()).hexdigest()[:6]
    measured = costs.families.get(family.name, FamilyCosts()).source_bytes or {}
    peak = int(sum(map(measured.__getitem__, files))) if measured.keys() >= set(files) else None
    return replace(
        shard, name=f"{family.name}_{stem}_{digest}", peak_bytes=peak or shard.peak_bytes
    )


def left_alone(plan: Plan, entry: FamilyPlan) -> dict[str, str]:
    """Why files have a shard to themselves, in a family that asks for more."""
    family = entry.family
    if not family.sources or not family.packs_sources:
        return {}
    reasons = {file: why for file, why in family.sources.packable.items() if isinstance(why, str)}
    alone = sorted(
        shard.instantiations[0].text
        for shard in plan.shards
        if shard.family.name == family.name and len(shard.instantiations) == 1
    )
    return {f: reasons.get(f, "no other file with its includes and images is left") for f in alone}
