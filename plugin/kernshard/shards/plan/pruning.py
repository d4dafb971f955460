"""Decides which keys each target needs, and with which images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from kernshard.core.arch import Arch, Image, Target
from kernshard.core.errors import KernshardError
from kernshard.core.images import default_images, tiered_images
from kernshard.shards.plan.model import FamilyPlan, Group, Instantiation, Pruned, Reason
from kernshard.spec import Family, Key
from kernshard.spec.expression import Expression
from kernshard.spec.family import Option

_Images = tuple[Image, ...]
_Gap = tuple[Target | None, Reason]
_Verdict = Reason | None
"""What keeps a key from a tier and a target, if anything does."""


@dataclass(frozen=True)
class _Fate:
    """The lists that take a key. Keys with the same verdicts share one."""

    texts: dict[str, list[Key]] | None
    """Those with its images, unless it is not built at all."""
    gaps: list[list[Key]]


def prune(family: Family, targets: Sequence[Target]) -> FamilyPlan:
    judge = Judge(family, targets)
    kept: dict[_Images, dict[str, list[Key]]] = defaultdict(lambda: defaultdict(list))
    dropped: dict[_Gap, list[Key]] = defaultdict(list)
    covered: set[Target] = set()

    @cache
    def fate_of(verdicts: tuple[_Verdict, ...]) -> _Fate:
        images, gaps = judge.outcome(verdicts)
        if images is not None:
            covered.update(set(targets) - {target for target, _ in gaps})
        return _Fate(None if images is None else kept[images], [dropped[gap] for gap in gaps])

    # Keys that agree on the axes that `where` reads have the same fate, so it is decided once.
    fates: dict[Key, _Fate] = {}
    called = family.narrowing.keys if family.narrowing else None
    for key in family.all_keys():
        if called is not None and key not in called:
            dropped[None, "only"].append(key)
            continue
        deciding = judge.deciding(key)
        fate = fates.get(deciding) or fates.setdefault(deciding, fate_of(judge.verdicts(key)))
        for keys in fate.gaps:
            keys.append(key)
        if fate.texts is not None:
            fate.texts[_text(family, key)].append(key)

    groups = tuple(
        Group(family, images, tuple(Instantiation(text, tuple(k)) for text, k in texts.items()))
        for images, texts in kept.items()
    )
    if family.exports:
        _refuse_twins(family, groups)
    return FamilyPlan(
        family,
        groups,
        tuple(Pruned(*gap, tuple(keys)) for gap, keys in dropped.items()),
        tuple(sorted(covered)) if family.language == "cuda" else (),
    )


class Judge:
    """Asks `where` and `only` about a key, once for all tiers and targets that they see alike."""

    def __init__(self, family: Family, targets: Sequence[Target]) -> None:
        self._family = family
        narrowing = family.narrowing
        self._only = [narrowing.condition] if narrowing and narrowing.condition else []
        self.conditions = (*family.where, *self._only)
        read = {name for condition in self.conditions for name in condition.names}
        self._names = family.names_behind(read)
        self.reads_architecture = bool(read & {"target", "tier", "suffix"})
        self._axes = sorted({family.columns[n][0] for n in self._names if n in family.columns})

        views: dict[tuple[tuple[str, Option], ...], int] = {}
        tiers = tuple(tier.number for tier in family.tiers)

        def view(**given: Option) -> int:
            given |= {"family": family.name, "tiers": tiers}
            seen = tuple(item for item in given.items() if item[0] in read.difference(self._names))
            return views.setdefault(seen, len(views))

        self._serving: dict[Target, dict[Arch, int]] = {}
        """For each target and each tier that serves it, the place of its verdict."""
        if family.language == "cxx":
            view()
        else:
            for target in targets:
                number = target.arch.number
                self._serving[target] = {
                    tier: view(tier=tier.number, suffix=tier.suffix, target=number)
                    for tier in family.tiers or [target.arch]
                    if tier.serves(number)
                }
        self._views = [dict(seen) for seen in views]

    def deciding(self, key: Key) -> Key:
        """Its labels on the axes that the conditions read."""
        return tuple([key[index] for index in self._axes])

    def verdicts(self, key: Key) -> tuple[_Verdict, ...]:
        try:
            labels = self._family.values(key, self._names)
            return tuple([self._verdict(labels | view) for view in self._views])
        except KernshardError as error:
            raise KernshardError(f"{self._family.place}.where: {error}") from None

    def _verdict(self, values: Mapping[str, Option]) -> _Verdict:
        if not _holds(self._family.where, values):
            return "where"
        return None if _holds(self._only, values) else "only"

    def outcome(self, verdicts: Sequence[_Verdict]) -> tuple[_Images | None, list[_Gap]]:
        """A key's images, or None if it is not built at all, and the targets that go without it."""
        if self._family.language == "cxx":
            return (None, [(None, verdicts[0])]) if verdicts[0] else ((), [])
        images: set[Image] = set()
        gaps: list[_Gap] = []
        for target, serving in self._serving.items():
            wanted = [tier for tier, place in serving.items() if not verdicts[place]]
            if not wanted:
                is_narrowed = any(verdicts[place] == "only" for place in serving.values())
                gaps.append((target, "only" if is_narrowed else "where" if serving else "tiers"))
            elif self._family.tiers:
                images |= tiered_images(target, wanted)
            else:
                images |= default_images(target)
        return tuple(sorted(images)) or None, gaps


def _refuse_twins(family: Family, groups: Sequence[Group]) -> None:
    """The linker would keep one of two equal instantiations, and with it one set of images."""
    first: dict[str, Key] = {}
    for member in (member for group in groups for member in group.instantiations):
        key = member.keys[0]
        if (twin := first.setdefault(member.text, key)) != key:
            raise KernshardError(
                f"{family.place}.instantiate: the keys ({family.key_text(twin)}) and "
                f"({family.key_text(key)}) have the same text but different images\n"
                "  Only one can be linked. Make the text differ, or let `where` treat them alike."
            )


def _holds(conditions: Sequence[Expression], values: Mapping[str, Option]) -> bool:
    for condition in conditions:
        result = condition(values)
        if not isinstance(result, int):
            raise KernshardError(f"{condition.text!r} gives {result!r}, not true or false")
        if not result:
            return False
    return True


def _text(family: Family, key: Key) -> str:
    try:
        return family.instantiation(key)
    except KernshardError as error:
        raise KernshardError(f"{family.place}.{family.form}: {error}") from None
