"""Stops the build where a target would get a tier's code, and its own would have been different."""

import asyncio
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from kernshard.core.arch import Arch
from kernshard.core.errors import KernshardError
from kernshard.driver.command import Command
from kernshard.driver.depfile import read_depfile
from kernshard.driver.ptx import Kernel, Module, Summary
from kernshard.driver.scan import marked_parts
from kernshard.driver.shard.aim import Pair, with_ptx_for
from kernshard.driver.shard.directive import Directive
from kernshard.driver.shard.names import readable
from kernshard.driver.shard.ownership import SHIPPED, own_files
from kernshard.driver.shard.trials import Trials
from kernshard.driver.steps import together

_Lines = dict[str, dict[int, bytes]]
"""By file and line, without spaces."""
_IN_A_TENSOR_KERNELS_NAME = re.compile(r"TensorOp|MMA_Atom|Wmma|SM\d+_\d+x\d+x\d+")
_ASKS_FOR_AN_MMA = re.compile(rb"\bMma\w*\s*<|MMA_Atom|TensorOp|SM\d+_\d+x\d+x\d+")


async def refuse_other_text(
    pairs: Iterable[Pair], directive: Directive, command: Command, trials: Trials
) -> None:
    """The project's own code must read for each target as it does for its tier."""
    pairs = [] if directive.meant is True else sorted(pairs)
    if not pairs:
        return
    folder = trials.context.folder
    meant = directive.meant if isinstance(directive.meant, list) else []

    async def lines(arch: Arch) -> _Lines:
        text = await trials.preprocess(with_ptx_for(command, arch))
        return await asyncio.to_thread(_own_lines, text, folder, directive.project, meant)

    archs = sorted({arch for pair in pairs for arch in pair})
    texts = dict(zip(archs, await together(map(lines, archs)), strict=True))
    needed: dict[Arch, tuple[Arch, str, int]] = {}
    for tier, arch in pairs:
        # A tier that is to be added may serve this target too.
        is_served = any(new.serves(arch.number) and texts[new] == texts[arch] for new in needed)
        if not is_served and (place := _first_difference(texts[tier], texts[arch])):
            needed[arch] = tier, *place
    if needed:
        arch, (tier, file, line) = next(iter(needed.items()))
        shown = os.path.relpath((folder / file).resolve(), Path(directive.project).resolve())
        name = shown.rpartition(SHIPPED)[2].rpartition("../")[2]
        raise KernshardError(
            f"{shown}:{line}: this reads differently for the target {arch} than for the tier "
            f"{tier}, whose code it would get\n  {_way_out(needed, directive)}\n"
            f"  If the difference is meant, say so: tiers-may-change = {json.dumps([*meant, name])}"
        )


async def refuse_hollow_kernels(
    pairs: Iterable[Pair], summary: Summary, directive: Directive, command: Command, trials: Trials
) -> None:
    """Libraries compile to nothing below the tier that they need.

    Where a kernel looks like that, the shard is compiled for the tier's highest target to see.
    """
    folder = trials.context.folder
    for tier, arch in dict(sorted(pairs)).items():
        module = summary[str(tier)]
        if not any(_is_suspect(*item) for item in module.kernels.items()) and (
            any(kernel.has_mma for kernel in module.kernels.values())
            or not await asyncio.to_thread(_asks_for_an_mma, command, folder, directive.project)
        ):
            continue
        native = await trials.try_out(with_ptx_for(command, arch), f"for_{arch}")
        for name, ours, theirs in _paired(module, native.summary[str(arch)]):
            if fault := _fault(ours, theirs):
                raise KernshardError(
                    f"families.{directive.family}: the tier {tier} leaves a kernel {fault}, which "
                    f"the target {arch} would not: {readable(name):.400}\n"
                    f"  {_way_out([arch], directive)}\n"
                    "  The lowest architecture that has the kernel's instructions will do too."
                )


def _way_out(needed: Iterable[Arch], directive: Directive) -> str:
    names = list(map(str, needed))
    if names[0] in directive.tiers:
        return f"Let the `where` of families.{directive.family} take its tier {names[0]}."
    new = [name for name in names if name not in directive.tiers]
    return (
        f"Add the tier {' and '.join(new)} to families.{directive.family}: "
        f"tiers = {json.dumps(directive.tiers + new)}"
    )


def _own_lines(text: bytes, folder: Path, project: str, meant: list[str]) -> _Lines:
    parts = list(marked_parts(text))
    lines: _Lines = {
        name: defaultdict(bytes)
        for name in own_files({part[0]: part[1] for part in parts}, folder, project)
        if not any(f"/{os.path.normpath(name)}".endswith(f"/{file}") for file in meant)
    }
    for name, _, start, body in parts:
        for number, line in enumerate(body.split(b"\n") if name in lines else (), start - 1):
            if tokens := b"".join(line.split()):
                lines[name][number] += tokens
    return lines


def _first_difference(ours: _Lines, theirs: _Lines) -> tuple[str, int] | None:
    for name in {**ours, **theirs}:
        first, second = ours.get(name, {}), theirs.get(name, {})
        if b"".join(first.values()) != b"".join(
            second.values()
        ):  # equal branches are no difference
            return name, min(n for n in {*first, *second} if first.get(n) != second.get(n))
    return None


def _asks_for_an_mma(command: Command, folder: Path, project: str) -> bool:
    files = {name: name.startswith("/usr/") for name in read_depfile(folder / command.depfile)}
    texts = ((folder / name).read_bytes() for name in own_files(files, folder, project))
    return any(map(_ASKS_FOR_AN_MMA.search, texts))


def _is_suspect(name: str, kernel: Kernel) -> bool:
    """Dispatch and CUB each have an empty kernel without parameters, to ask the runtime about."""
    lacks_mma = not kernel.has_mma and bool(_IN_A_TENSOR_KERNELS_NAME.search(name))
    is_idle = not kernel.writes and (kernel.has_parameters or kernel.traps)
    return lacks_mma or is_idle or kernel.breaks


def _paired(ours: Module, theirs: Module) -> Iterable[tuple[str, Kernel, Kernel]]:
    """Some names hold the file's, and CUB's hold the list of architectures."""

    def plain(name: str) -> str:
        return re.sub(r"_SM[_\d]+", "", readable(name))

    native = {plain(name): kernel for name, kernel in theirs.kernels.items()}
    return ((n, kernel, native.get(plain(n), kernel)) for n, kernel in ours.kernels.items())


def _fault(ours: Kernel, theirs: Kernel) -> str | None:
    if theirs.writes and not ours.writes:
        return "with nothing but a trap" if ours.traps or ours.breaks else "empty"
    if theirs.has_mma and not ours.has_mma:
        return "without its MMA instructions"
    return "with a trap" if ours.breaks and not theirs.breaks else None
