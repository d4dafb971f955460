"""Ways to lay instantiations out in files: Kernshard's, and those that it is compared with."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kernshard.core.arch import Image, Target
from kernshard.core.errors import KernshardError, choices
from kernshard.shards.plan.model import Group


@dataclass(frozen=True)
class Layout:
    name: str
    tiers: bool
    shard_size: int | None
    """None leaves it to the planner and the spec."""

    def apply(self, group: Group, targets: Sequence[Target]) -> Group:
        family = replace(group.family, shard_size=self.shard_size or group.family.shard_size)
        images = group.images if self.tiers else without_tiers(group.images, targets)
        return replace(group, family=family, images=images)


OURS = Layout("kernshard", True, None)
NO_TIERS = Layout("no-tiers", False, None)
_NAMED = {
    layout.name: layout
    for layout in (
        OURS,
        NO_TIERS,
        Layout("one-file", False, 10**9),
        Layout("per-instantiation", False, 1),
        Layout("batches-8", False, 8),
        Layout("batches-16", False, 16),
        Layout("expert", True, 8),
    )
}
DEFAULT_LAYOUTS = tuple(_NAMED)


def parse_layout(name: str) -> Layout:
    if sized := re.fullmatch(r"(batches|expert)-([1-9][0-9]{0,8})", name):
        return Layout(name, sized[1] == "expert", int(sized[2]))
    if name not in _NAMED:
        known = [*_NAMED, "batches-N", "expert-N"]
        raise KernshardError(f"unknown layout {name!r}{choices(name, 'layouts', known)}")
    return _NAMED[name]


def without_tiers(images: Iterable[Image], targets: Sequence[Target]) -> tuple[Image, ...]:
    """Each cubin compiled for its own GPU, and only the newest PTX."""
    cubins = {Image(image.code, False, image.code) for image in images if not image.is_ptx}
    tiers = [image.tier for image in images if image.is_ptx]
    built = {image.code for image in cubins}
    served = [t for t in targets if t.virtual and any(x.serves(t.arch.number) for x in tiers)]
    # A target with a cubin needs PTX only for later GPUs, which the newest serves.
    ptx = [t.arch for t in served if t.arch in built][-1:] + [t.arch for t in served if not t.real]
    if served and not ptx:  # its cubin came from a tier with a suffix
        ptx = [served[-1].arch]
    return tuple(sorted(cubins | {Image(arch, True, arch) for arch in ptx}))
