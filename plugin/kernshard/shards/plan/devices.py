"""Decides which GPUs must not get a key although they could load its code.

A GPU loads the cubins of earlier GPUs of its generation, and all earlier PTX. So leaving a
target's images out does not keep a key from that target's GPU; the dispatch has to.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from kernshard.core.arch import Arch, Image, Target
from kernshard.shards.plan.model import FamilyPlan, Group
from kernshard.shards.plan.pruning import Judge
from kernshard.spec import Family, Key
from kernshard.spec.comparisons import comparisons
from kernshard.spec.evaluation import plain

# Any other GPU is treated as the one before it. Targets and named numbers are added to these.
_GPUS = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121)

Refusal = tuple[Target, ...] | None
"""The GPU's targets, if the key was pruned for them, or none if it was for the GPU's own number.
None if the GPU may have the key."""


@dataclass(frozen=True)
class Withheld:
    gpus: tuple[int, ...]
    """Compute capabilities in rising order. Each stands for all up to the next."""
    refusals: dict[Key, tuple[Refusal, ...]]
    """One for each of `gpus`, for those keys that have any."""


@dataclass(frozen=True)
class _Gpu:
    number: int
    targets: tuple[Target, ...]
    """The newest that are meant to run on it. `90` and `90a` may both be."""
    is_named: bool
    """Whether a condition singles it out, though it is no target."""

    @property
    def has_own_generation(self) -> bool:
        return any(target.arch.major == self.number // 10 for target in self.targets)


def withheld(entry: FamilyPlan, groups: Iterable[Group], targets: Sequence[Target]) -> Withheld:
    """Silent where a GPU cannot load a key, so that a new target changes this only if it must."""
    family = entry.family
    judge = Judge(family, ())
    if family.language != "cuda" or not judge.reads_architecture:
        return Withheld((), {})
    gpus = _gpus(targets, _named_numbers(judge, family))
    pruned_for: dict[Key, list[Target]] = defaultdict(list)
    for pruned in entry.pruned:
        if pruned.target:
            for key in pruned.keys:
                pruned_for[key].append(pruned.target)

    @cache
    def judge_for(number: int, suffixes: frozenset[str]) -> Judge:
        return Judge(family, [Target(Arch(number, suffix)) for suffix in suffixes])

    @cache
    def questions(images: tuple[Image, ...], gaps: tuple[Target, ...]) -> list[_Question]:
        found = []
        for gpu in gpus:
            suffixes = frozenset(i.tier.suffix for i in images if _loads(i, gpu.number))
            found.append(
                _question(gpu, gaps, judge_for(gpu.number, suffixes)) if suffixes else _FREE
            )
        return found

    refusals = {}
    for group in groups:
        rows: dict[Key, tuple[Refusal, ...]] = {}
        for key in group.keys:
            if (deciding := judge.deciding(key)) not in rows:
                asked = questions(group.images, tuple(pruned_for.get(key, ())))
                rows[deciding] = tuple(
                    [None if own and None in own.verdicts(key) else said for said, own in asked]
                )
            if rows[deciding].count(None) < len(gpus):
                refusals[key] = rows[deciding]
    return Withheld(tuple(gpu.number for gpu in gpus), refusals)


_Question = tuple[Refusal, Judge | None]
"""A refusal, and the judge who lifts it if the conditions hold for the GPU's own number."""
_FREE: _Question = (None, None)


def _question(gpu: _Gpu, gaps: Sequence[Target], own: Judge) -> _Question:
    if not gpu.targets:
        return (), own
    if all(target in gaps for target in gpu.targets):
        # A target stands for its own generation, but says little of those that only take its PTX.
        return gpu.targets, None if gpu.has_own_generation else own
    return ((), own) if gpu.is_named else _FREE


def _gpus(targets: Sequence[Target], named: set[int]) -> list[_Gpu]:
    listed = {target.arch.number for target in targets}
    given = listed | named
    numbers = {*_GPUS, *given, *(number + 1 for number in given.difference(_GPUS))}
    numbers.add(max(numbers) // 10 * 10 + 10)  # for the generations to come
    found = []
    for number in sorted(numbers):
        serving = [
            target
            for target in targets
            if target.arch.serves(number) and (target.virtual or target.arch.major == number // 10)
        ]
        newest = max((target.arch.number for target in serving), default=0)
        own = tuple(target for target in serving if target.arch.number == newest)
        found.append(_Gpu(number, own, number in named - listed))
    return found


def _named_numbers(judge: Judge, family: Family) -> set[int]:
    """Those of `target != 86` or `target not in SMALL`. A bound, as `target < 90`, names none."""
    names = {"target"} if family.tiers else {"target", "tier"}
    values = (
        plain(found.value)
        for condition in judge.conditions
        for found in comparisons(condition, family.options)
        if found.relation == "equals" and names.intersection(found.names)
    )
    return {value for value in values if type(value) is int and _GPUS[0] <= value < 1000}


def _loads(image: Image, number: int) -> bool:
    return image.code.serves(number) and (image.is_ptx or image.code.major == number // 10)
