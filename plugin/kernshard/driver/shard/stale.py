"""Stops the build where a target would get a tier's code, and its own would have been different."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from kernshard.core.arch import Arch
from kernshard.core.errors import KernshardError
from kernshard.driver.command import Command
from kernshard.driver.ptx import Summary
from kernshard.driver.shard.aim import Pair
from kernshard.driver.shard.directive import Directive
from kernshard.driver.shard.hollow import hollow_kernel
from kernshard.driver.shard.ownership import SHIPPED
from kernshard.driver.shard.tier_text import needed_tiers
from kernshard.driver.shard.trials import Trials


async def refuse_other_text(
    pairs: Iterable[Pair], directive: Directive, command: Command, trials: Trials
) -> None:
    if directive.meant is True:
        return
    meant = directive.meant or []
    files = list(map(Path, directive.paths)) or [trials.context.folder / command.source]
    if needed := await needed_tiers(pairs, command, files, directive.project, meant, trials):
        arch, (tier, file, line) = next(iter(needed.items()))
        path = (trials.context.folder / file).resolve()
        shown = os.path.relpath(path, Path(directive.project).resolve())
        name = shown.rpartition(SHIPPED)[2].rpartition("../")[2]
        raise KernshardError(
            f"{shown}:{line}: this reads differently for the target {arch} than for the tier "
            f"{tier}, whose code it would get\n  {_way_out(needed, directive)}\n"
            f"  If the difference is meant, say so: tiers-may-change = {json.dumps([*meant, name])}"
        )


async def refuse_hollow_kernels(
    pairs: Iterable[Pair], summary: Summary, directive: Directive, command: Command, trials: Trials
) -> None:
    if found := await hollow_kernel(pairs, summary, command, directive.project, trials):
        raise KernshardError(
            f"families.{directive.family}: the tier {found.tier} leaves a kernel {found.fault}, "
            f"which the target {found.target} would not: {found.kernel:.400}\n"
            f"  {_way_out([found.target], directive)}\n"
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
