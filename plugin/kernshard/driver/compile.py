"""The one path of every compile: in steps and through the store where it is understood."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from kernshard.driver.command import FLAG_VARIABLES, Command
from kernshard.driver.cuda import compile_cuda
from kernshard.driver.host import compile_host
from kernshard.driver.options import Role
from kernshard.driver.retarget import Retargeting, compile_retargeted
from kernshard.driver.shard.build import build_object, is_left_alone
from kernshard.driver.shard.directive import read_directive
from kernshard.driver.shard.launcher import Launcher
from kernshard.driver.steps import WHOLE, Context, Result, Step, StepError
from kernshard.driver.whole import run_with_summary


@dataclass(frozen=True)
class Compile:
    command: Command
    launcher: Launcher | None = None
    """Given if the file's target has shards."""
    planned_threads: int = 1
    """For a shard that has to run whole."""
    cores: int = 1
    """What `--threads 0` means."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For a command that runs whole."""
    retargeting: Retargeting | None = None


async def run_compile(request: Compile, context: Context) -> Result:
    command, launcher = request.command, request.launcher
    directive = read_directive(command, context.folder) if launcher else None
    wish = request.retargeting if command.is_nvcc else None
    compiler = partial(_compile, request, context, bool(directive or (wish and wish.tiers)))
    try:
        if request.retargeting and not command.having(Role.COMPILE):
            request.retargeting.on_link(context.folder / command.written_files[0])
        if wish:
            return await compile_retargeted(command, wish, compiler, context)
        if not launcher or (not directive and is_left_alone(command, launcher)):
            return await compiler(command, None)
        return await build_object(command, launcher, directive, compiler, context)
    except StepError as error:
        return error.result


async def _compile(
    request: Compile, context: Context, is_shard: bool, command: Command, summary: str | None
) -> Result:
    """The file `summary`, if one is named, gets that of a CUDA file's PTX."""
    if command.launcher or command.cache:  # the user's cache takes the place of the store
        context = replace(context, store=None)
    # sccache would take nvcc apart itself, but fails where one tier serves several targets.
    via_sccache = is_shard and [Path(word).name for word in command.launcher[-1:]] == ["sccache"]
    is_ours = via_sccache or not (command.launcher or command.cache)
    if is_ours and (command.is_cuda or context.store) and command.is_understood:
        # Beside the object, it has the same name in every build. The tools can see that name.
        scratch = f"{command.output}.steps"
        shutil.rmtree(context.folder / scratch, ignore_errors=True)
        try:
            with suppress(FileNotFoundError):  # the compiler says best what is missing
                (context.folder / scratch).mkdir()
                if command.is_cuda:
                    result = await compile_cuda(command, context, scratch, summary)
                else:
                    result = await compile_host(command, context, scratch)
                if result:
                    return result
        finally:
            shutil.rmtree(context.folder / scratch, ignore_errors=True)
    step = _whole(replace(request, command=command), is_shard)
    if summary:
        return await run_with_summary(step, command, context, summary)
    return await context.run(step)


def _whole(request: Compile, is_shard: bool) -> Step:
    command = request.command
    variables, cores = {**command.variables, **request.variables}, command.threads(request.cores)
    if (
        is_shard
        and command.is_cuda
        and request.planned_threads > 1
        and not command.having(Role.THREADS)
    ):
        cores = request.planned_threads
        variables[FLAG_VARIABLES[0]] = f"--threads={cores}"  # where no compiler cache hashes it
    return Step(WHOLE, command.words, variables, cores=cores)
