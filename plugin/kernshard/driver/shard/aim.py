"""Decides a shard's images. An adopted file starts from those that its own command asks for."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass

from kernshard.core.arch import Arch, Image, gencode_flags, parse_tier
from kernshard.core.errors import KernshardError
from kernshard.core.images import by_target, stand_ins, tiered_images
from kernshard.driver.command import Command, parse_options, spelled
from kernshard.driver.cuda import ask_nvcc
from kernshard.driver.options import NVCC, Role
from kernshard.driver.shard.directive import Directive, read_gencode
from kernshard.driver.shard.options import bare, with_words
from kernshard.driver.steps import Context

Pair = tuple[Arch, Arch]
"""A tier, and another architecture that gets its code."""
_known_images: dict[tuple[str, ...], set[Image]] = {}


@dataclass(frozen=True)
class Aim:
    command: Command
    """With exactly `images`."""
    images: set[Image]
    stand_ins: set[Pair]
    compared: set[Pair]
    is_changed: bool
    """False for a file that has the images which it would have had without Kernshard."""


async def aim(command: Command, directive: Directive, context: Context) -> Aim:
    if not command.is_cuda:
        return Aim(command, set(), set(), set(), is_changed=False)
    images, pairs = directive.images, _pairs(directive.stand_ins)
    if not directive.files:
        return Aim(with_images(command, images), images, pairs, _pairs(directive.compared), True)

    asked = await asked_images(command, context)
    own = asked - set(map(read_gencode, directive.ignored))
    if own and not directive.has_targets:
        images, pairs = set(), set()
    for target, had in by_target(own).items():
        if directive.wanted is None:
            images |= had
        elif tiers := directive.wanted.get(str(target.arch)):
            tiered = tiered_images(target, map(parse_tier, tiers)) if directive.tiers else set()
            images |= tiered or had
            pairs |= stand_ins(target, tiered)
    aimed = command if images == asked else with_images(command, images)
    return Aim(aimed, images, pairs, pairs, directive.wanted is not None and images != asked)


def with_images(command: Command, images: Iterable[Image]) -> Command:
    # ccache takes `-gencode` for a `-g` option, and would then hit only in the same folder.
    words = (word.replace("-gencode", "--generate-code") for word in gencode_flags(images))
    return command.with_options([*parse_options(words, NVCC), *command.lacking(Role.ARCHITECTURE)])


def with_ptx_for(command: Command, arch: Arch) -> Command:
    return with_images(command, [Image(arch, True, arch)])


def _pairs(written: list[list[str]]) -> set[Pair]:
    return {(parse_tier(tier), parse_tier(arch)) for tier, arch in written}


async def asked_images(command: Command, context: Context) -> set[Image]:
    """nvcc knows best what `-arch=native` or `-arch=sm_90a` comes to."""
    words = spelled(command.having(Role.ARCHITECTURE))
    if not words:
        return set()
    asked = with_words(bare(command), *words, "-x", "cu", "-c", os.devnull, "-o", "unwritten.o")
    if (key := asked.words) not in _known_images:
        with tempfile.TemporaryDirectory() as scratch:
            answer, listing = await ask_nvcc(asked, context, scratch)
        if not listing:
            said = os.fsdecode(answer.err).strip() if answer.status else "Write them as -gencode."
            raise KernshardError(f"cannot tell which images {' '.join(words)} asks for\n  {said}")
        _known_images[key] = listing.images
    return _known_images[key]
