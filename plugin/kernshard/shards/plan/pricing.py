"""Predicts what a run of instantiations costs to compile as one file."""

import itertools
import math
from dataclasses import dataclass, replace

from kernshard.core.units import GIB
from kernshard.shards.plan.model import Group, Shard
from kernshard.spec.costs import FamilyCosts, Seconds
from kernshard.spec.expression import cpp_text

# A shard holds this many instantiations at most, until their memory has been measured.
_SAFE_SIZE = 64
_MOST_BYTES = 3 * GIB
# Bounds the work that an error throws away.
_LARGEST_SIZE = 256


@dataclass(frozen=True)
class Priced:
    """A group with its instantiations in packing order."""

    group: Group
    costs: FamilyCosts
    measured: bool
    threads: int
    """How many tiers compile at once. The seconds here are of wall time."""
    opening: list[float]
    """For each instantiation, the seconds of a file that holds it alone."""
    running_total: list[float]
    """For each instantiation, the seconds that it and those before add to a file."""
    assembling: list[float]
    """The same for ptxas alone, after a first 0."""

    def __len__(self) -> int:
        return len(self.opening)

    def seconds(self, start: int, stop: int) -> float:
        return self.opening[start] + self.running_total[stop - 1] - self.running_total[start]

    def shard(self, name: str, start: int, stop: int) -> Shard:
        return Shard(
            self.group.family,
            self.group.images,
            self.group.instantiations[start:stop],
            name,
            self.seconds(start, stop),
            self._peak_bytes(stop - start),
            self.threads,
            self.assembling[stop] - self.assembling[start],
        )

    @property
    def largest_size(self) -> int:
        """The most instantiations that a shard may hold."""
        if pinned := self.group.family.shard_size:
            return pinned
        if self.costs.file_bytes is None:
            return _SAFE_SIZE
        fitting = (_MOST_BYTES - self.costs.file_bytes) / (self.costs.instantiation_bytes or 1)
        return int(min(max(fitting, _SAFE_SIZE), _LARGEST_SIZE))

    def _peak_bytes(self, size: int) -> int | None:
        if self.costs.file_bytes is None:
            return None
        return int(self.costs.file_bytes + size * self.costs.instantiation_bytes)


def price(group: Group, measured: FamilyCosts | None, threads: int = 1) -> Priced:
    costs = measured or FamilyCosts()
    tiers = len(group.tiers)
    cubins = group.cubins
    rounds = math.ceil(tiers / threads)
    threads = math.ceil(tiers / rounds) if tiers else 1  # no more than shorten the rounds

    def total(seconds: Seconds) -> float:
        return seconds.host + rounds * (seconds.tier + seconds.cubin * cubins / max(tiers, 1))

    axes = group.family.axes
    unshared = [total(costs.unshared.get(axis.name, Seconds())) for axis in axes]
    # The axis that shares the least work changes slowest. Ties keep the spec's order.
    order = sorted(range(len(axes)), key=lambda index: -unshared[index])
    places = [axis.places for axis in axes]
    members = sorted(group.instantiations, key=lambda m: [places[i][m.keys[0][i]] for i in order])

    keys = [member.keys[0] for member in members]
    weights = [
        {label: costs.weights.get(axis.name, {}).get(cpp_text(label), 1.0) for label in set(column)}
        for axis, column in zip(axes, zip(*keys, strict=True), strict=True)
    ]
    file, each, most = total(costs.file), total(costs.instantiation), max(unshared, default=0.0)
    scales = [math.prod(map(dict.__getitem__, weights, key)) for key in keys]
    added = (
        scale * each + next((unshared[i] for i in order if key[i] != before[i]), most)
        for scale, key, before in zip(scales, keys, [keys[0], *keys], strict=False)
    )
    assembling = costs.instantiation.cubin * cubins if threads == 1 else 0.0
    return Priced(
        replace(group, instantiations=tuple(members)),
        costs,
        measured is not None,
        threads,
        [file + scale * each + most for scale in scales],
        list(itertools.accumulate(added)),
        list(itertools.accumulate((scale * assembling for scale in scales), initial=0.0)),
    )
