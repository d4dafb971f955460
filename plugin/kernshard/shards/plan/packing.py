"""Cuts groups of instantiations into shards for a job count."""

import bisect
import hashlib
import itertools
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from kernshard.shards.plan.counting import best_counts
from kernshard.shards.plan.model import Group, Shard
from kernshard.shards.plan.pricing import Priced, price
from kernshard.spec.costs import Costs


def pack(groups: Sequence[Group], jobs: int, costs: Costs) -> tuple[Shard, ...]:
    """The shards with the shortest predicted wall time on `jobs` cores, longest first."""
    if not groups:
        return ()
    # Tiers that compile side by side share the cost of a file, where more shards would each pay it.
    tiers = [1 if group.family.shard_size else len(group.tiers) for group in groups]
    limits = {math.ceil(n / rounds) for n in tiers for rounds in range(1, n + 1)}
    single = [price(group, costs.families.get(group.family.name)) for group in groups]
    options = [
        [
            price(one.group, costs.families.get(one.group.family.name), min(limit, n))
            if min(limit, n) > 1
            else one
            for one, n in zip(single, tiers, strict=True)
        ]
        for limit in sorted(limits | {1})
        if limit <= jobs
    ]
    shards = numbered(shard for pair in best_counts(options, jobs) for shard in _cut(*pair))
    return tuple(sorted(shards, key=lambda shard: -shard.cost))


def numbered(shards: Iterable[Shard], taken: Container[str] = ()) -> list[Shard]:
    """Name shards by their tiers. cicc sees the name, and must not run again for a new target."""
    numbers: dict[str, Iterator[int]] = defaultdict(itertools.count)
    named = []
    for shard in shards:
        stem = (
            f"{shard.family.name}_{hashlib.sha256(' '.join(shard.tiers).encode()).hexdigest()[:8]}"
        )
        name = next(name for number in numbers[stem] if (name := f"{stem}_{number}") not in taken)
        named.append(replace(shard, name=name))
    return named


def _cut(priced: Priced, count: int) -> Iterator[Shard]:
    """Neighbouring keys stay together: they share most of their templates."""
    group = priced.group
    if size := group.family.shard_size:
        bounds = [*range(0, len(priced), size), len(priced)]
    else:
        bounds = _balanced_bounds(priced, count)
    for start, stop in itertools.pairwise(bounds):
        yield priced.shard("", start, stop)


def _balanced_bounds(priced: Priced, count: int) -> list[int]:
    """Where to cut into at most `count` shards, so that the longest is as short as can be."""

    def fill(limit: float) -> list[int]:
        bounds = [0]
        while (start := bounds[-1]) < len(priced):
            room = limit - priced.opening[start] + priced.running_total[start]
            stop = bisect.bisect_right(priced.running_total, room)
            bounds.append(min(max(stop, start + 1), start + priced.largest_size))
        return bounds

    low, high = 0.0, max(priced.opening) + priced.running_total[-1]
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (low, middle) if len(fill(middle)) - 1 <= count else (middle, high)
    return fill(high * (1 + 1e-6))  # equal shards must not differ by rounding
