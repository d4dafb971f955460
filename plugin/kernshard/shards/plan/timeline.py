"""Predicts when a set of compiles ends on a number of cores."""

import heapq
import math
from collections.abc import Iterable

from kernshard.shards.plan.model import Shard

Compile = tuple[float, int, float, int]
"""Its seconds, its cores, how many of those seconds are ptxas's, and for how many cubins."""
_Ending = tuple[float, float, int]
"""When a core falls idle, and the last two figures of its last compile."""


def wall_time(compiles: Iterable[Compile], jobs: int) -> float:
    """If each core that falls idle takes the longest compile that is left."""
    cores: list[_Ending] = [(0.0, 0.0, 1)] * jobs
    for seconds, threads, assembling, cubins in sorted(compiles, reverse=True):
        others = min(threads, jobs) - 1
        for _ in range(others):
            heapq.heappop(cores)
        end = cores[0][0] + seconds
        heapq.heapreplace(cores, (end, 0.0 if others else assembling, cubins))
        for _ in range(others):
            heapq.heappush(cores, (end, 0.0, 1))
    return with_help(cores)


def with_help(cores: list[_Ending]) -> float:
    """When all is done, if idle cores run ptxas for the compiles that are still busy."""
    bound = sum(end for end, _, _ in cores) / len(cores)
    later = 0.0
    for ready, seconds, cubins in sorted(((e - s, s, n) for e, s, n in cores), reverse=True):
        later += seconds
        alone = seconds * math.ceil(cubins / len(cores)) / cubins
        bound = max(bound, ready + max(alone, later / len(cores)))
    return bound


def shards_wall_time(shards: Iterable[Shard], jobs: int) -> float:
    return wall_time(((s.cost, s.threads, s.assembling, max(s.cubins, 1)) for s in shards), jobs)
