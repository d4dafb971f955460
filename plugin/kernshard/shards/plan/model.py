"""The values that make up a plan."""

from dataclasses import dataclass
from typing import Literal

from kernshard.core.arch import Image, Target
from kernshard.spec import Family, Key

Reason = Literal["where", "tiers", "only"]


@dataclass(frozen=True)
class Instantiation:
    text: str
    keys: tuple[Key, ...]
    """The keys that render to this text."""


@dataclass(frozen=True)
class Group:
    """Instantiations of one family that need the same images, and so can share a shard."""

    family: Family
    images: tuple[Image, ...]
    instantiations: tuple[Instantiation, ...]

    @property
    def keys(self) -> list[Key]:
        return [key for instantiation in self.instantiations for key in instantiation.keys]

    @property
    def tiers(self) -> tuple[str, ...]:
        return tuple(sorted({str(image.tier) for image in self.images}))

    @property
    def cubins(self) -> int:
        return sum(not image.is_ptx for image in self.images)


@dataclass(frozen=True)
class Shard(Group):
    name: str
    """The stem of its file."""
    cost: float
    """Predicted seconds of wall time."""
    peak_bytes: int | None
    """Predicted, if the family's costs were measured."""
    threads: int = 1
    """How many of its tiers compile at once."""
    assembling: float = 0.0
    """The part of `cost` that is ptxas's, and that idle cores can share."""


@dataclass(frozen=True)
class Pruned:
    """Keys that are not built for a target. A plain C++ family has no target."""

    target: Target | None
    reason: Reason
    keys: tuple[Key, ...]


@dataclass(frozen=True)
class FamilyPlan:
    family: Family
    groups: tuple[Group, ...]
    pruned: tuple[Pruned, ...]
    covered: tuple[Target, ...]
    """The targets that at least one key is built for."""


@dataclass(frozen=True)
class Plan:
    targets: tuple[Target, ...]
    jobs: int
    families: tuple[FamilyPlan, ...]
    shards: tuple[Shard, ...]
    """Longest first."""

    def uncovered(self, family_plan: FamilyPlan) -> list[Target]:
        """The targets for which a CUDA family has no kernel at all."""
        if family_plan.family.language != "cuda":
            return []
        return [target for target in self.targets if target not in family_plan.covered]
