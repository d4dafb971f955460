"""Cuts groups of instantiations into shards for a job count."""

import bisect
import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from kernshard.costs import Costs
from kernshard.plan.counting import MAX_SHARD_SIZE, best_counts
from kernshard.plan.model import Group, Shard
from kernshard.plan.pricing import Priced, price, tier_count


def pack(groups: Sequence[Group], jobs: int, costs: Costs) -> tuple[Shard, ...]:
    """The shards with the shortest predicted wall time on `jobs` cores, longest first."""
    if not groups:
        return ()
    # Threads share the cost of a file among its tiers, where more shards would each pay it.
    tiers = [1 if group.family.shard_size else tier_count(group) for group in groups]
    limits = {math.ceil(n / rounds) for n in tiers for rounds in range(1, n + 1)}
    options = [
        [
            price(g, costs.families.get(g.family.name), min(limit, n) or 1)
            for g, n in zip(groups, tiers, strict=True)
        ]
        for limit in sorted(limits | {1})
        if limit <= jobs
    ]
    return share_spare_cores([s for pair in best_counts(options, jobs) for s in _cut(*pair)], jobs)


def share_spare_cores(shards: Sequence[Shard], jobs: int) -> tuple[Shard, ...]:
    """Order shards longest first, and let the longest build several images at once."""
    ordered = sorted(shards, key=lambda shard: -shard.cost)
    threads = [shard.threads for shard in ordered]
    useful = [max(sum(not image.is_ptx for image in shard.images), 1) for shard in ordered]
    for _ in range(jobs - sum(threads)):
        hungry = [i for i in range(len(ordered)) if threads[i] < useful[i]]
        if not hungry:
            break
        threads[max(hungry, key=lambda i: ordered[i].cost / threads[i])] += 1
    return tuple(replace(shard, threads=n) for shard, n in zip(ordered, threads, strict=True))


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
        yield Shard(
            group.family,
            group.images,
            group.instantiations[start:stop],
            shard_name(group, index),
            priced.seconds(start, stop),
            priced.peak_bytes(stop - start),
            priced.threads,
        )


def _balanced_bounds(priced: Priced, count: int) -> list[int]:
    """Where to cut into at most `count` shards, so that the longest is as short as can be."""

    def fill(limit: float) -> list[int]:
        bounds = [0]
        while (start := bounds[-1]) < len(priced):
            room = limit - priced.opening[start] + priced.running_total[start]
            stop = bisect.bisect_right(priced.running_total, room)
            bounds.append(min(max(stop, start + 1), start + MAX_SHARD_SIZE))
        return bounds

    low, high = 0.0, max(priced.opening) + priced.running_total[-1]
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (low, middle) if len(fill(middle)) - 1 <= count else (middle, high)
    return fill(high * (1 + 1e-6))  # equal shards must not differ by rounding
