"""The one path of every compile: in steps and through the store where it is understood."""

import asyncio
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernshard.driver.command import FLAG_VARIABLES, Command
from kernshard.driver.cuda import compile_cuda
from kernshard.driver.digests import file_digest
from kernshard.driver.host import compile_host
from kernshard.driver.options import Role
from kernshard.driver.reuse import Key, reused
from kernshard.driver.shard import LAUNCHER, Binutils, aimed, read_directive
from kernshard.driver.steps import ISOLATE, WHOLE, Context, Result, Step, StepError, joined

_ISOLATING_CODE = [LAUNCHER.with_name(name) for name in ("symbols.py", "aliases.py")]


@dataclass(frozen=True)
class Compile:
    command: Command
    binutils: Binutils | None = None
    """Given if the file may be a shard."""
    planned_threads: int = 1
    """For a shard that has to run whole."""
    cores: int = 1
    """What `--threads 0` means."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For a command that runs whole."""


async def run_compile(request: Compile, context: Context) -> Result:
    command, binutils = request.command, request.binutils
    directive = read_directive(command, context.folder) if binutils else None
    try:
        if not binutils or not directive:
            return await _compile(request, context, is_shard=False)
        # The object gets its real name only once it is isolated, whenever the build may die.
        raw = str(Path(command.output).with_suffix(".raw.o"))
        shard = replace(request, command=aimed(command, directive).with_output(raw))
        try:
            result = await _compile(shard, context, is_shard=True)
            if result.status:
                return result
            isolated = await _isolate(raw, command.output, directive.scope, binutils, context)
            return joined([result, isolated])
        finally:
            (context.folder / raw).unlink(missing_ok=True)
    except StepError as error:
        return error.result


async def _compile(request: Compile, context: Context, is_shard: bool) -> Result:
    command = request.command
    if command.launcher or command.cache:  # the user's cache takes the place of the store
        context.store = None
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
                in_steps = compile_cuda if command.is_cuda else compile_host
                if result := await in_steps(command, context, scratch):
                    return result
        finally:
            shutil.rmtree(context.folder / scratch, ignore_errors=True)
    return await context.run(_whole(request, is_shard))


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


async def _isolate(
    raw: str, output: str, scope: str, binutils: Binutils, context: Context
) -> Result:
    programs = (binutils.objcopy, binutils.readelf)

    def key() -> Key:
        digests = context.digests
        tools = [digests.program(name, context.folder, context.env) for name in programs]
        code = list(map(digests.data, _ISOLATING_CODE))
        return Key((ISOLATE, tools, code, scope, file_digest(context.folder / raw)))

    words = (binutils.python, "-I", "-S", str(LAUNCHER), "--isolate", *programs, scope, raw, output)
    return await reused(
        context,
        await asyncio.to_thread(key) if context.store else None,
        [output],
        lambda: context.run_well(Step(ISOLATE, words)),
    )
