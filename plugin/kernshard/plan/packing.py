"""Cuts groups of instantiations into shards for a job count."""

import hashlib
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from kernshard.plan.model import Group, Shard

# Bounds the compiler's memory, and the work that an error throws away.
MAX_SHARD_SIZE = 64
# More shards cost more CPU time for certain, so they must promise this much less wall time.
_WORTHWHILE = 0.98


def pack(groups: Sequence[Group], jobs: int) -> tuple[Shard, ...]:
    """The shards with the shortest predicted wall time on `jobs` cores, longest first."""
    counts = _shard_counts(groups, jobs)
    shards = [shard for pair in zip(groups, counts, strict=True) for shard in _cut(*pair)]
    return tuple(sorted(shards, key=lambda shard: -shard.cost))


def wall_time(costs: Iterable[float], jobs: int) -> float:
    """When the last of `jobs` cores finishes, if each takes the longest job that is left."""
    ordered = sorted(costs, reverse=True)
    cores = sorted(ordered[:jobs])
    for cost in ordered[jobs:]:
        heapq.heapreplace(cores, cores[0] + cost)
    return max(cores, default=0.0)


def _cost(group: Group, size: int) -> float:
    """Seconds for a shard of `size`, in the proportions of a CUTLASS GEMM."""
    tiers = len({image.tier for image in group.images})
    cubins = sum(not image.is_ptx for image in group.images)
    return 4.0 + 4.0 * tiers + size * (0.2 + 1.1 * tiers + 0.35 * cubins)


def _sizes(group: Group, count: int) -> list[int]:
    total = len(group.instantiations)
    if size := group.family.shard_size:
        return [min(size, total - start) for start in range(0, total, size)]
    size, larger = divmod(total, count)
    return [size + 1] * larger + [size] * (count - larger)


def _shard_counts(groups: Sequence[Group], jobs: int) -> list[int]:
    """Start from the fewest shards, keep splitting the longest, and take the best layout seen."""

    def costs(group: Group, count: int) -> list[float]:
        sizes = _sizes(group, count)
        by_size = {size: _cost(group, size) for size in set(sizes)}
        return [by_size[size] for size in sizes]

    counts = [math.ceil(len(group.instantiations) / MAX_SHARD_SIZE) for group in groups]
    shards = [costs(*pair) for pair in zip(groups, counts, strict=True)]
    best, best_time = list(counts), wall_time(itertools.chain(*shards), jobs)
    for _ in range(2 * jobs):
        divisible = [
            index
            for index, group in enumerate(groups)
            if not group.family.shard_size and counts[index] < len(group.instantiations)
        ]
        if not divisible:
            break
        longest = max(divisible, key=lambda index: shards[index][0])
        counts[longest] += 1
        shards[longest] = costs(groups[longest], counts[longest])
        time = wall_time(itertools.chain(*shards), jobs)
        if time < best_time * _WORTHWHILE:
            best, best_time = list(counts), time
    return best


def _cut(group: Group, count: int) -> Iterator[Shard]:
    """Neighbouring keys stay together: they share most of their templates."""
    gencodes = " ".join(image.gencode for image in group.images)
    stem = f"{group.family.name}_{hashlib.sha256(gencodes.encode()).hexdigest()[:8]}"
    remaining = iter(group.instantiations)
    for index, size in enumerate(_sizes(group, count)):
        members = tuple(itertools.islice(remaining, size))
        yield Shard(group.family, group.images, members, f"{stem}_{index}", _cost(group, size))
