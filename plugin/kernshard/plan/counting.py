"""Decides how many shards each group gets, and how many threads each shard."""

import heapq
import math
from collections.abc import Iterable, Sequence

from kernshard.plan.model import Shard
from kernshard.plan.pricing import Priced

# Bounds the compiler's memory, and the work that an error throws away.
MAX_SHARD_SIZE = 64
# More shards cost more CPU time for certain, so they must promise this much less wall time.
_WORTHWHILE = 0.98
# Without measurements, one family may well be this much costlier than the rest.
_SURPRISE = 20.0
_MOST_SURPRISES = 6
_MOST_STEPS = 400
_Scenarios = list[tuple[float, list[float]]]


def wall_time(costs: Iterable[float], jobs: int) -> float:
    """When the last of `jobs` cores finishes, if each takes the longest job that is left."""
    return _finish([(cost, 1) for cost in sorted(costs, reverse=True)], jobs)


def shards_wall_time(shards: Iterable[Shard], jobs: int) -> float:
    return _finish(sorted(((s.cost, min(s.threads, jobs)) for s in shards), reverse=True), jobs)


def _finish(tasks: Iterable[tuple[float, int]], jobs: int) -> float:
    """For tasks of some seconds on some cores, started in this order."""
    free_at = [0.0] * jobs
    for seconds, cores in tasks:
        for _ in range(cores - 1):
            heapq.heappop(free_at)
        end = free_at[0] + seconds
        heapq.heapreplace(free_at, end)
        for _ in range(cores - 1):
            heapq.heappush(free_at, end)
    return max(free_at)


def best_counts(options: Sequence[Sequence[Priced]], jobs: int) -> list[tuple[Priced, int]]:
    """Each option is the same groups with other thread counts; the first has one thread each."""
    fewest = [_even_cut(group, _fewest(group)) for group in options[0]]
    scenarios = [
        # Scaled so that a layout with no waste at all would take 1 in each.
        (chance, [factor * jobs / _work(options[0], fewest, factors) for factor in factors])
        for chance, factors in _scenarios(options[0])
    ]
    best, best_time = [], math.inf
    for groups in options:
        time, counts = _search(groups, jobs, scenarios)
        if time < best_time * _WORTHWHILE:
            best, best_time = list(zip(groups, counts, strict=True)), time
    return best


def _fewest(group: Priced) -> int:
    return math.ceil(len(group) / (group.group.family.shard_size or MAX_SHARD_SIZE))


def _search(groups: Sequence[Priced], jobs: int, scenarios: _Scenarios) -> tuple[float, list[int]]:
    """Start from the fewest shards, keep splitting the longest, and take the best layout seen."""
    counts = list(map(_fewest, groups))
    shards = [_even_cut(*pair) for pair in zip(groups, counts, strict=True)]
    exposure = [max(factors[i] for _, factors in scenarios) for i in range(len(groups))]

    def expected_time() -> float:
        order = sorted(((c, i) for i, costs in enumerate(shards) for c in costs), reverse=True)
        return sum(
            chance * _finish([(c * factors[i], groups[i].threads) for c, i in order], jobs)
            for chance, factors in scenarios
        )

    best, best_time = list(counts), expected_time()
    for _ in range(_MOST_STEPS):
        divisible = [
            i for i, g in enumerate(groups) if not g.group.family.shard_size and counts[i] < len(g)
        ]
        floor = sum(chance * _work(groups, shards, factors) for chance, factors in scenarios) / jobs
        if not divisible or floor >= best_time * _WORTHWHILE:
            break
        i = max(divisible, key=lambda i: shards[i][0] * exposure[i])
        at_once = jobs // groups[i].threads
        whole_rounds = (counts[i] // at_once + 1) * at_once
        counts[i] = min(counts[i] + max(1, counts[i] // 16), whole_rounds, len(groups[i]))
        shards[i] = _even_cut(groups[i], counts[i])
        if (time := expected_time()) < best_time * _WORTHWHILE:
            best, best_time = list(counts), time
    return best_time, best


def _work(groups: Sequence[Priced], shards: list[list[float]], factors: list[float]) -> float:
    parts = zip(groups, shards, factors, strict=True)
    return sum(group.threads * sum(costs) * factor for group, costs, factor in parts) or 1.0


def _scenarios(groups: Sequence[Priced]) -> _Scenarios:
    """How likely it is that the groups' real costs are the predicted ones times these factors."""
    names = [group.group.family.name for group in groups]
    guessed = list(dict.fromkeys(n for n, g in zip(names, groups, strict=True) if not g.measured))
    as_predicted = [1.0] * len(groups)
    if not guessed or len(set(names)) == 1:
        return [(1.0, as_predicted)]
    suspects = [set(guessed[i::_MOST_SURPRISES]) for i in range(min(len(guessed), _MOST_SURPRISES))]
    return [
        (0.5, as_predicted),
        *((0.5 / len(suspects), [_SURPRISE if n in s else 1.0 for n in names]) for s in suspects),
    ]


def _even_cut(group: Priced, count: int) -> list[float]:
    """The seconds of `count` shards, largest first, if all instantiations were average."""
    total = len(group)
    opening = sum(group.opening) / total
    each = (group.running_total[-1] - group.running_total[0]) / max(total - 1, 1)
    if pinned := group.group.family.shard_size:
        sizes = [min(pinned, total - start) for start in range(0, total, pinned)]
    else:
        size, larger = divmod(total, count)
        sizes = [size + 1] * larger + [size] * (count - larger)
    return [opening + (size - 1) * each for size in sizes]
