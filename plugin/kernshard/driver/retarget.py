"""Gives any project's nvcc commands fewer images or fewer tiers: `run --archs` and `--tiers`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from kernshard.core.arch import Arch, Image, Target
from kernshard.core.errors import KernshardError
from kernshard.core.images import loaded_image, stand_ins, tiered_images
from kernshard.core.units import count
from kernshard.driver.command import Command
from kernshard.driver.options import Role
from kernshard.driver.ptx import read_summary
from kernshard.driver.shard.aim import Pair, asked_images, with_images
from kernshard.driver.shard.hollow import hollow_kernel
from kernshard.driver.shard.options import defers_code, with_host_options, with_words
from kernshard.driver.shard.tier_text import needed_tiers
from kernshard.driver.shard.trials import Compiler, Trials, open_trials
from kernshard.driver.steps import QUERY, Context, Result, Step, StepError

_NOTES_SHOWN = 3


@dataclass
class Retargeting:
    """What a run asks for, and what came of it."""

    gpus: tuple[Arch, ...]
    """Nothing keeps every image."""
    tiers: tuple[Arch, ...]
    project: str
    on_compile: Callable[[Path, Path], None]
    """Gets each output that is about to differ from what its command says, and its source."""
    on_link: Callable[[Path], None]
    has_met_nvcc: bool = False
    exceptions: Counter[str] = field(default_factory=Counter)
    """For each way in which files were not changed as asked, how many."""

    @property
    def notes(self) -> list[str]:
        common = self.exceptions.most_common(_NOTES_SHOWN)
        return [f"In {count(number, 'file')}, {text}." for text, number in common]


async def narrowed_link(command: Command, wish: Retargeting, context: Context) -> Command:
    """A device link must ask for no image that the objects have lost."""
    wish.on_link(context.folder / command.written_files[0])
    images = await _images(command, context)
    kept = _loaded(images, wish)
    return command if kept == images else with_images(command, kept)


async def compile_retargeted(
    command: Command, wish: Retargeting, compiler: Compiler, context: Context
) -> Result:
    wish.has_met_nvcc = True
    images = await _images(command, context)
    kept = _loaded(images, wish)
    if images and wish.gpus and not any(loaded_image(gpu, images) for gpu in wish.gpus):
        wish.exceptions["no image runs on those GPUs, so one was kept for the file to link"] += 1
    takes_tiers = (
        wish.tiers and images and command.is_understood and not defers_code(command.options)
    )
    if kept == images and not takes_tiers:
        return await compiler(command, None)

    for output, source in product(command.written_files, command.values("")):
        wish.on_compile(context.folder / output, context.folder / source)
    # Host code may choose by this list, and must choose as it does in the whole build.
    listed = "\\,".join(str(10 * number) for number in sorted({i.tier.number for i in images}))
    steady = with_host_options(command, "-U__CUDA_ARCH_LIST__")
    steady = with_words(steady, f"-D__CUDA_ARCH_LIST__={listed}")
    if takes_tiers:
        with open_trials(command, compiler, context) as trials:
            if result := await _with_tiers(steady, kept, wish, trials):
                return result
    return await compiler(command if kept == images else with_images(steady, kept), None)


async def _with_tiers(
    command: Command, images: set[Image], wish: Retargeting, trials: Trials
) -> Result | None:
    """None if they are of no use to this file, or would change its code."""
    tiers = set(wish.tiers)
    _, pairs = _tiered(images, tiers)
    source = trials.context.folder / command.source
    # Waiting for this file's turn gives an earlier one time to find the answer for both.
    await trials.context.run(Step(QUERY, ("true",)))
    try:
        needed = await needed_tiers(pairs, command, [source], wish.project, [], trials)
    except (
        StepError,
        FileNotFoundError,
    ):  # the compile says what is wrong, unless only the tier was
        return None
    for arch, difference in needed.items():
        place = f"{Path(difference.file).name}:{difference.line}"
        wish.exceptions[f"{arch} kept its own code, since {place} reads differently for it"] += 1
    tiered, pairs = _tiered(images, tiers | set(needed))
    if not pairs or len(_tiers_of(tiered)) >= len(_tiers_of(images)):
        return None

    summary, aimed = f"{trials.scratch}/summary", with_images(command, tiered)
    result = await trials.compiler(aimed, summary)
    if result.status:
        wish.exceptions["the tiers were left out, since the file does not compile for them"] += 1
        return None
    found = read_summary((trials.context.folder / summary).read_text())
    if hollow := await hollow_kernel(pairs, found, aimed, wish.project, trials):
        wish.exceptions[f"the tiers were left out, since {hollow.tier} leaves a kernel hollow"] += 1
        return None
    return result


def _tiered(images: set[Image], tiers: set[Arch]) -> tuple[set[Image], set[Pair]]:
    """An image stays if it is from a lower tier already, or if no tier stands for it."""
    tiered: set[Image] = set()
    pairs: set[Pair] = set()
    for image in images:
        target = Target(image.tier, real=not image.is_ptx, virtual=image.is_ptx)
        # Code for one GPU uses what no other has, and no target may gain a suffix.
        is_free = image.tier.number == image.code.number and image.tier.suffix != "a"
        usable = (tier for tier in tiers if is_free and tier.suffix in ("", image.tier.suffix))
        new = tiered_images(target, usable)
        is_same = _tiers_of(new) <= {image.tier}
        tiered |= {image} if is_same else new
        pairs |= stand_ins(target, new)
    return tiered, pairs


def _tiers_of(images: set[Image]) -> set[Arch]:
    return {image.tier for image in images}


async def _images(command: Command, context: Context) -> set[Image]:
    """Nothing, if they are to be left alone."""
    if not command.is_nvcc or not command.having(Role.ARCHITECTURE):
        return set()
    try:
        return await asked_images(command, context)
    except KernshardError:  # nvcc will say what is wrong with them
        return set()


def _loaded(images: set[Image], wish: Retargeting) -> set[Image]:
    if not wish.gpus:
        return images
    loaded = set(filter(None, (loaded_image(gpu, images) for gpu in wish.gpus)))
    return loaded or set(sorted(images, key=lambda image: (image.is_ptx, image))[:1])
