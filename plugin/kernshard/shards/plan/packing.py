"""Cuts groups of instantiations into shards for a job count."""

import bisect
import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from kernshard.shards.plan.counting import best_counts
from kernshard.shards.plan.model import Group, Shard
from kernshard.shards.plan.pricing import Priced, price, tier_count
from kernshard.spec.costs import Costs


def pack(groups: Sequence[Group], jobs: int, costs: Costs) -> tuple[Shard, ...]:
    """The shards with the shortest predicted wall time on `jobs` cores, longest first."""
    if not groups:
        return ()
    # Threads share the cost of a file among its tiers, where more shards would each pay it.
    tiers = [1 if group.family.shard_size else tier_count(group) for group in groups]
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
    return _with_spare_cores([s for pair in best_counts(options, jobs) for s in _cut(*pair)], jobs)


def _with_spare_cores(shards: Sequence[Shard], jobs: int) -> tuple[Shard, ...]:
    """Order shards longest first, and let the longest build several images at once."""
    ordered = sorted(shards, key=lambda shard: -shard.cost)
    threads = [shard.threads for shard in ordered]
    for _ in range(jobs - sum(threads)):
        hungry = [i for i, shard in enumerate(ordered) if threads[i] < shard.cubins]
        if not hungry:
            break
        threads[max(hungry, key=lambda i: ordered[i].cost / threads[i])] += 1
    return tuple(
        replace(shard, spare_threads=n - shard.threads)
        for shard, n in zip(ordered, threads, strict=True)
    )


def shard_name(group: Group, index: int) -> str:
    gencodes = " ".join(image.gencode for image in group.images)
    return f"{group.family.name}_{hashlib.sha256(gencodes.encode()).hexdigest()[:8]}_{index}"


def _cut(priced: Priced, count: int) -> Iterator[Shard]:
    """Neighbouring keys stay together: they share most of their templates."""
    group = priced.group
    if size := group.family.shard_size:
        bounds = [*range(0, len(priced), size), len(priced)]
    else:
        bounds = _balanced_bounds(priced, count)
    for index, (start, stop) in enumerate(pairwise(bounds)):
        yield priced.shard(shard_name(group, index), start, stop)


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
