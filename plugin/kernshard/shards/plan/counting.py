"""Decides how many shards each group gets, and how many threads each shard."""

import math
from collections.abc import Sequence

from kernshard.shards.plan.pricing import Priced
from kernshard.shards.plan.timeline import Compile, wall_time

# Busy cores share caches and memory, and often a physical core: with all of them busy, each
# compile takes about this much longer. So CPU time counts even where a core is free for it.
_CROWDING = 0.3
# More shards cost more CPU time for certain, so they must promise this much less wall time.
_WORTHWHILE = 0.98
# Without measurements, one family may well be this much costlier than the rest.
_SURPRISE = 100.0
_MOST_SURPRISES = 6
_MOST_STEPS = 400
_Scenarios = list[tuple[float, list[float]]]


def best_counts(options: Sequence[Sequence[Priced]], jobs: int) -> list[tuple[Priced, int]]:
    """Each option is the same groups with other thread counts; the first has one thread each."""
    fewest = [_even_cut(group, _fewest(group)) for group in options[0]]
    scenarios = [
        # Scaled so that a layout with no waste at all would take 1 in each.
        (chance, [factor * jobs / _work(fewest, factors) for factor in factors])
        for chance, factors in _scenarios(options[0])
    ]
    best, best_time = [], math.inf
    for groups in options:
        time, counts = _search(groups, jobs, scenarios)
        if time < best_time * _WORTHWHILE:
            best, best_time = list(zip(groups, counts, strict=True)), time
    return best


def _fewest(group: Priced) -> int:
    return math.ceil(len(group) / group.largest_size)


def _search(groups: Sequence[Priced], jobs: int, scenarios: _Scenarios) -> tuple[float, list[int]]:
    """Start from the fewest shards, keep splitting the longest, and take the best layout seen."""
    counts = list(map(_fewest, groups))
    shards = [_even_cut(*pair) for pair in zip(groups, counts, strict=True)]
    exposure = [max(factors[i] for _, factors in scenarios) for i in range(len(groups))]

    def busy_time() -> float:
        return sum(chance * _work(shards, factors) for chance, factors in scenarios) / jobs

    def expected_time() -> float:
        return _CROWDING * busy_time() + sum(
            chance * wall_time(_scaled(shards, factors), jobs) for chance, factors in scenarios
        )

    best, best_time = list(counts), expected_time()
    for _ in range(_MOST_STEPS):
        divisible = [
            i for i, g in enumerate(groups) if not g.group.family.shard_size and counts[i] < len(g)
        ]
        if not divisible or (1 + _CROWDING) * busy_time() >= best_time * _WORTHWHILE:
            break
        i = max(divisible, key=lambda i: shards[i][0][0] * exposure[i])
        at_once = jobs // groups[i].threads
        whole_rounds = (counts[i] // at_once + 1) * at_once
        counts[i] = min(counts[i] + max(1, counts[i] // 16), whole_rounds, len(groups[i]))
        shards[i] = _even_cut(groups[i], counts[i])
        if (time := expected_time()) < best_time * _WORTHWHILE:
            best, best_time = list(counts), time
    return best_time, best


def _scaled(shards: list[list[Compile]], factors: list[float]) -> list[Compile]:
    return [
        (seconds * factor, threads, assembling * factor, cubins)
        for compiles, factor in zip(shards, factors, strict=True)
        for seconds, threads, assembling, cubins in compiles
    ]


def _work(shards: list[list[Compile]], factors: list[float]) -> float:
    parts = zip(shards, factors, strict=True)
    return sum(factor * sum(c[0] * c[1] for c in compiles) for compiles, factor in parts) or 1.0


def _scenarios(groups: Sequence[Priced]) -> _Scenarios:
    """How likely it is that the groups' real costs are the predicted ones times these factors."""
    names = [group.group.family.name for group in groups]
    guessed = list(dict.fromkeys(n for n, g in zip(names, groups, strict=True) if not g.measured))
    as_predicted = [1.0] * len(groups)
    if not guessed or len(set(names)) == 1:
        return [(1.0, as_predicted)]
    suspects = [set(guessed[i::_MOST_SURPRISES]) for i in range(min(len(guessed), _MOST_SURPRISES))]
    if measured := set(names) - set(guessed):
        suspects.append(measured)  # which is to say that the others are cheap
    return [
        (0.5, as_predicted),
        *((0.5 / len(suspects), [_SURPRISE if n in s else 1.0 for n in names]) for s in suspects),
    ]


def _even_cut(group: Priced, count: int) -> list[Compile]:
    """`count` shards, largest first, if all instantiations were average."""
    total = len(group)
    opening = sum(group.opening) / total
    each = (group.running_total[-1] - group.running_total[0]) / max(total - 1, 1)
    if pinned := group.group.family.shard_size:
        sizes = [min(pinned, total - start) for start in range(0, total, pinned)]
    else:
        size, larger = divmod(total, count)
        sizes = [size + 1] * larger + [size] * (count - larger)
    assembling, cubins = group.assembling[-1] / total, max(group.group.cubins, 1)
    return [(opening + (n - 1) * each, group.threads, n * assembling, cubins) for n in sizes]
