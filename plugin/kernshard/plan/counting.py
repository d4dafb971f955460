"""Decides how many shards each group gets."""

import heapq
import math
from collections.abc import Iterable, Sequence

from kernshard.plan.pricing import Priced

# Bounds the compiler's memory, and the work that an error throws away.
MAX_SHARD_SIZE = 64
# More shards cost more CPU time for certain, so they must promise this much less wall time.
_WORTHWHILE = 0.98
# Without measurements, one family may well be this much costlier than the rest.
_SURPRISE = 20.0
_MOST_SURPRISES = 6
_MOST_STEPS = 400


def wall_time(costs: Iterable[float], jobs: int) -> float:
    """When the last of `jobs` cores finishes, if each takes the longest job that is left."""
    return _finish(sorted(costs, reverse=True), jobs)


def _finish(costs: Sequence[float], jobs: int) -> float:
    cores = sorted(costs[:jobs])
    for cost in costs[jobs:]:
        heapq.heapreplace(cores, cores[0] + cost)
    return max(cores, default=0.0)


def shard_counts(groups: Sequence[Priced], jobs: int) -> list[int]:
    """Start from the fewest shards, keep splitting the longest, and take the best layout seen."""
    counts = [math.ceil(len(g) / (g.group.family.shard_size or MAX_SHARD_SIZE)) for g in groups]
    shards = [_even_cut(*pair) for pair in zip(groups, counts, strict=True)]
    scenarios = [
        # Scaled so that a layout with no waste at all would take 1 in each.
        (chance, [factor * jobs / _work(shards, factors) for factor in factors])
        for chance, factors in _scenarios(groups)
    ]
    exposure = [max(factors[i] for _, factors in scenarios) for i in range(len(groups))]

    def expected_time() -> float:
        order = sorted(((c, i) for i, costs in enumerate(shards) for c in costs), reverse=True)
        return sum(
            p * _finish([c * factors[i] for c, i in order], jobs) for p, factors in scenarios
        )

    best, best_time = list(counts), expected_time()
    for _ in range(_MOST_STEPS):
        divisible = [
            i for i, g in enumerate(groups) if not g.group.family.shard_size and counts[i] < len(g)
        ]
        floor = sum(chance * _work(shards, factors) for chance, factors in scenarios) / jobs
        if not divisible or floor >= best_time * _WORTHWHILE:
            break
        i = max(divisible, key=lambda i: shards[i][0] * exposure[i])
        whole_rounds = (counts[i] // jobs + 1) * jobs
        counts[i] = min(counts[i] + max(1, counts[i] // 16), whole_rounds, len(groups[i]))
        shards[i] = _even_cut(groups[i], counts[i])
        if (time := expected_time()) < best_time * _WORTHWHILE:
            best, best_time = list(counts), time
    return best


def _work(shards: list[list[float]], factors: list[float]) -> float:
    return sum(sum(costs) * factor for costs, factor in zip(shards, factors, strict=True)) or 1.0


def _scenarios(groups: Sequence[Priced]) -> list[tuple[float, list[float]]]:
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
