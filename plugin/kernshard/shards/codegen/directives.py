"""What the driver needs to know about each shard."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernshard.core.arch import Arch, Target
from kernshard.core.cpp import as_extern
from kernshard.core.images import default_images, stand_ins
from kernshard.driver.shard.directive import Directive
from kernshard.shards.plan import FamilyPlan, Plan, Shard
from kernshard.shards.plan.pruning import prune
from kernshard.spec import Family, Key
from kernshard.spec.axes import CUDA_NAMES


@dataclass(frozen=True)
class Adoption:
    """What decides the images that existing files would have without Kernshard."""

    has_targets: bool = False
    """Whether CMake gives them the targets' gencodes, or would in a library of its own."""
    ignored: tuple[Target, ...] = ()
    """CMake's own default, which stands where the targets are named in another way."""
    archs: tuple[Arch, ...] = ()
    """All that nvcc has, any of which a file's own gencodes may name."""


def directives(
    namespace: str, plan: Plan, entry: FamilyPlan, adoption: Adoption
) -> dict[str, Directive]:
    """By the shard's name. C++ files that compile as they did need none."""
    family = entry.family
    shards = sorted((s for s in plan.shards if s.family.name == family.name), key=lambda s: s.name)
    options = repr(family.compile_options).encode()
    common = Directive(
        namespace,
        family.name,
        options=hashlib.sha256(options).hexdigest()[:12] if family.compile_options else "",
        is_pinned=bool(shards and shards[0].family.shard_size),
        safe_to_copy=list(family.safe_to_copy),
        tiers=list(map(str, family.tiers)),
        meant=family.tiers_may_change is True or list(family.tiers_may_change or ()) or False,
    )
    own = {
        shard.name: replace(
            common,
            gencodes=[image.gencode for image in shard.images],
            stand_ins=_stand_ins(shard, plan, entry),
        )
        for shard in shards
    }
    if family.sources:
        return _of_files(family, shards, own, adoption)
    return _of_generated(namespace, shards, own)


def may_change_images(family: Family) -> bool:
    only = family.narrowing.condition if family.narrowing else None
    conditions = [*family.where, *filter(None, [only])]
    reads_target = any(name in CUDA_NAMES for condition in conditions for name in condition.names)
    return family.language == "cuda" and (bool(family.tiers) or reads_target)


def _of_generated(
    namespace: str, shards: Sequence[Shard], own: dict[str, Directive]
) -> dict[str, Directive]:
    """The shards have the same headers, so one of them checks those for all."""
    pieces = sum(1 if s.family.shard_size else len(s.instantiations) for s in shards)
    found: dict[str, Directive] = {}
    compared: list[list[str]] = []
    for shard in shards:
        directive, exports = own[shard.name], shard.family.exports
        has_code = exports and not all(as_extern(key.text) for key in shard.instantiations)
        pairs = [pair for pair in directive.stand_ins if has_code or pair not in compared]
        compared += [pair for pair in pairs if pair not in compared]
        found[shard.name] = replace(
            directive,
            table="" if exports else f"kernshard_{namespace}_{shard.name}",
            checks_headers=not found and pieces > 1,
            compared=pairs,
        )
    return found


def _of_files(
    family: Family, shards: Sequence[Shard], own: dict[str, Directive], adoption: Adoption
) -> dict[str, Directive]:
    wanted = _wanted(family, adoption.archs) if may_change_images(family) else None
    ignored = sorted(image for target in adoption.ignored for image in default_images(target))

    def wanted_by(shard: Shard) -> dict[str, list[str]] | None:
        if wanted is None:
            return None
        pairs = sorted({pair for key in shard.keys for pair in wanted[key]})
        return {str(arch): [str(t) for a, t in pairs if a == arch] for arch, _ in pairs}

    return {
        shard.name: replace(
            own[shard.name],
            files=[member.text for member in shard.instantiations],
            has_targets=adoption.has_targets and family.language == "cuda",
            ignored=[image.gencode for image in ignored if family.language == "cuda"],
            wanted=wanted_by(shard),
        )
        for shard in shards
        if family.language == "cuda" or family.compile_options or len(shard.instantiations) > 1
    }


def _wanted(family: Family, archs: Sequence[Arch]) -> dict[Key, set[tuple[Arch, Arch]]]:
    """For each file: each architecture that `where` leaves it, with each tier that it then gets."""
    wanted: dict[Key, set[tuple[Arch, Arch]]] = defaultdict(set)
    for arch in archs:
        for group in prune(family, [Target(arch)]).groups:
            for key in group.keys:
                wanted[key] |= {(arch, image.tier) for image in group.images}
    return wanted


def _stand_ins(shard: Shard, plan: Plan, entry: FamilyPlan) -> list[list[str]]:
    if not shard.family.tiers:
        return []
    pairs = set()
    for target in plan.targets:
        # A cubin shows that the shard is built for a target. PTX may be there for another.
        gaps = (gap.keys for gap in entry.pruned if gap.target == target and not target.real)
        if set(shard.keys).difference(*gaps):
            pairs |= stand_ins(target, shard.images)
    return [[str(tier), str(arch)] for tier, arch in sorted(pairs)]
