"""The rules that turn a target and a family's tiers into images."""

from collections import defaultdict
from collections.abc import Iterable

from kernshard.core.arch import Arch, Image, Target

_PREFERENCE = {"": 0, "f": 1, "a": 2}
_FIRST_WITH_LATER_MINORS = 100


def default_images(target: Target) -> set[Image]:
    """What CMake would build for `target`."""
    kinds = [False] * target.real + [True] * target.virtual
    return {Image(target.arch, is_ptx, target.arch) for is_ptx in kinds}


def tiered_images(target: Target, tiers: Iterable[Arch]) -> set[Image]:
    """The images for `target`, from those of `tiers` that serve it."""
    number, suffix = target.arch.number, target.arch.suffix
    ranked = sorted(
        (tier for tier in tiers if tier.serves(number)),
        key=lambda tier: (tier.number, _PREFERENCE[tier.suffix]),
        reverse=True,
    )
    chosen = ranked[:1]
    if suffix != "a" and number >= _FIRST_WITH_LATER_MINORS:
        # The target promised later minors, which the code of an `a` tier does not run on.
        chosen += [tier for tier in ranked if tier.suffix != "a"][:1]

    images = set()
    if target.real:
        images |= {Image(tier, False, Arch(number, tier.suffix)) for tier in chosen}
    if target.virtual and not suffix:
        images |= {Image(tier, True, tier) for tier in [t for t in ranked if not t.suffix][:1]}
    if not target.real and not images:
        images |= {Image(tier, True, tier) for tier in chosen}
    return images


def stand_ins(target: Target, images: Iterable[Image]) -> set[tuple[Arch, Arch]]:
    """Each tier whose code `target` gets from `images`, with the architecture it stands for."""
    arch, images = target.arch, list(images)
    if not target.real:
        tiers = [image.tier for image in images if image.is_ptx and image.tier.serves(arch.number)]
        pairs = {(tier, arch) for tier in sorted(tiers)[-1:]}
    else:
        pairs = {
            (image.tier, image.code if image.code.suffix and arch.suffix != "a" else arch)
            for image in images
            if not image.is_ptx and image.code.number == arch.number
        }
        if any(tier == arch for tier, _ in pairs):
            pairs = set()
    # A tier's suffix gives a target more than it asked for, which is that tier's purpose.
    return {(tier, own) for tier, own in pairs if own not in (tier, Arch(tier.number))}


def loaded_image(gpu: Arch, images: Iterable[Image]) -> Image | None:
    """The one that the driver takes for this GPU: its best cubin, or else the newest PTX."""
    usable = [
        image
        for image in images
        if image.code.serves(gpu.number) and (image.is_ptx or image.code.major == gpu.major)
    ]
    return max(
        usable,
        key=lambda image: (not image.is_ptx, image.code.number, _PREFERENCE[image.code.suffix]),
        default=None,
    )


def by_target(images: Iterable[Image]) -> dict[Target, set[Image]]:
    """The images that a command asks for, under the targets that they would be written as."""
    by_code: dict[Arch, set[Image]] = defaultdict(set)
    for image in images:
        by_code[image.code].add(image)
    return {
        Target(code, any(not i.is_ptx for i in own), any(i.is_ptx for i in own)): own
        for code, own in by_code.items()
    }
