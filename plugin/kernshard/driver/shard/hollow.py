"""Finds a kernel that a tier has left empty, trapping or without its MMA instructions."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kernshard.core.arch import Arch
from kernshard.driver.command import Command
from kernshard.driver.depfile import read_depfile
from kernshard.driver.ptx import Kernel, Module, Summary
from kernshard.driver.shard.aim import Pair, with_ptx_for
from kernshard.driver.shard.names import readable
from kernshard.driver.shard.ownership import own_files
from kernshard.driver.shard.trials import Trials

_IN_A_TENSOR_KERNELS_NAME = re.compile(r"TensorOp|MMA_Atom|Wmma|SM\d+_\d+x\d+x\d+")
_ASKS_FOR_AN_MMA = re.compile(rb"\bMma\w*\s*<|MMA_Atom|TensorOp|SM\d+_\d+x\d+x\d+")


class Hollow(NamedTuple):
    tier: Arch
    target: Arch
    kernel: str
    fault: str


async def hollow_kernel(
    pairs: Iterable[Pair], summary: Summary, command: Command, project: str, trials: Trials
) -> Hollow | None:
    """Libraries compile to nothing below the tier that they need.

    Where a kernel looks like that, the file is compiled for the tier's highest target to see.
    """
    for tier, arch in dict(sorted(pairs)).items():
        module = summary[str(tier)]
        if not any(_is_suspect(*item) for item in module.kernels.items()) and (
            any(kernel.has_mma for kernel in module.kernels.values())
            or not await asyncio.to_thread(
                _asks_for_an_mma, command, trials.context.folder, project
            )
        ):
            continue
        native = await trials.try_out(with_ptx_for(command, arch), f"for_{arch}")
        for name, ours, theirs in _paired(module, native.summary[str(arch)]):
            if fault := _fault(ours, theirs):
                return Hollow(tier, arch, readable(name), fault)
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
