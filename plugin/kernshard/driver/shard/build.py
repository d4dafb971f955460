"""Makes the object file of a shard, or of another file of its target."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kernshard.core.arch import gencode_flags
from kernshard.core.errors import KernshardError, located
from kernshard.core.writing import write_whole
from kernshard.driver.command import Command
from kernshard.driver.depfile import read_depfile, write_depfile
from kernshard.driver.digests import digest_of
from kernshard.driver.options import Role
from kernshard.driver.shard import inspection, packing, stale, state
from kernshard.driver.shard.aim import Aim, aim
from kernshard.driver.shard.directive import Directive
from kernshard.driver.shard.isolation import isolate
from kernshard.driver.shard.launcher import MIRRORING, NO_SCOPE, Launcher
from kernshard.driver.shard.mirror import mirror
from kernshard.driver.shard.options import (
    SECTIONS,
    link_time_options,
    refuse_unsafe,
    with_host_options,
    with_words,
)
from kernshard.driver.shard.trials import Compiled, Compiler, Trials, open_trials
from kernshard.driver.shard.uses import defined_by_the_headers, has_start_up_code
from kernshard.driver.steps import JOIN, Context, Result, Step, joined, together

_FIRST_ALONE = "-DKERNSHARD_FIRST_ALONE"
"""With this a packed shard holds only its first file, and what Kernshard adds to it."""
_WERE_APART = "KERNSHARD_FILES_WERE_APART"
"""CMake defines this for a packed shard whose files had others between them in the link, or
were members of an archive, which a link takes one by one."""


@dataclass(frozen=True)
class _Rewrite:
    """What is done to an object before it gets its name."""

    scope: str = ""
    exports: bool = True
    mirrors: bool = False
    family: str = ""
    safe_to_copy: Sequence[str] = ()

    def prepared(self, command: Command) -> Command:
        return with_host_options(command, *SECTIONS) if self.mirrors else command

    async def of(self, compiled: Compiled) -> Compiled:
        if not self.scope and not self.mirrors:
            return compiled
        return replace(compiled, data=await asyncio.to_thread(self._rewritten, compiled))

    def _rewritten(self, compiled: Compiled) -> bytes:
        graph = compiled.graph
        if self.mirrors:
            mirror(graph, self.family, partial(state.is_listed, patterns=self.safe_to_copy))
        if self.scope:
            isolate(graph, self.scope, self.exports)
        return graph.elf.written()


async def build_object(
    command: Command,
    launcher: Launcher,
    directive: Directive | None,
    compiler: Compiler,
    context: Context,
) -> Result:
    """The object gets its name only once it is checked and rewritten, so a kill is harmless."""
    scope = launcher.scope.removeprefix(NO_SCOPE)
    unchanged = _Rewrite(scope, mirrors=launcher.kind == MIRRORING and command.is_cuda)
    with open_trials(command, compiler, context) as trials:
        if directive:
            made = await _Shard(directive, launcher, unchanged, trials).build(command)
        else:
            compiled = await trials.compile(unchanged.prepared(command), sums_up=False)
            made = await unchanged.of(compiled)
        write_whole(context.folder / command.output, made.data)
        return made.result


def is_left_alone(command: Command, launcher: Launcher) -> bool:
    """Whether a file that is no shard compiles as if there were no launcher."""
    is_object = command.having(Role.COMPILE) and command.language in ("c++", "cu")
    is_mirrored = launcher.kind == MIRRORING and command.is_cuda
    return not (is_object and command.output and (launcher.scope != NO_SCOPE or is_mirrored))


@dataclass(frozen=True)
class _Shard:
    directive: Directive
    launcher: Launcher
    unchanged: _Rewrite
    """For an adopted file that is compiled as it was."""
    trials: Trials

    async def build(self, command: Command) -> Compiled:
        directive, context = self.directive, self.trials.context
        with located(Path(command.source).name):
            if command.is_cuda or directive.options:
                refuse_unsafe(command.options)
            aimed = await aim(command, directive, context)
        if aimed.is_changed and not aimed.images:  # `where` has taken all that its files had
            return await self.trials.compile(self.trials.without_source(command))
        making = self._generated if not directive.files else self._adopted
        made = await making(aimed)
        # Last, since by then another shard may have found the answer.
        await stale.refuse_other_text(aimed.compared, directive, aimed.command, self.trials)
        return made

    async def _generated(self, aimed: Aim) -> Compiled:
        directive, trials = self.directive, self.trials
        compiled, shown = await inspection.compile_to_inspect(aimed.command, trials)
        await self._refuse_hollow_kernels(aimed, aimed.command, compiled)
        uses = await inspection.uses_of(shown, directive.table, aimed.command, trials)
        if uses and not directive.table:
            uses = await inspection.of_the_headers(uses, aimed.command, trials)
        state.refuse_shared_state(uses, directive, aimed.command, trials.context)
        if directive.checks_headers and directive.table:
            names = defined_by_the_headers(shown.graph, directive.table)
            state.refuse_definitions(names, directive)
        if directive.checks_headers and has_start_up_code(shown.graph):
            names = await inspection.made_at_start_up(trials.without_source(aimed.command), trials)
            state.refuse_start_up_code(names, directive)
        return await self._rewrite(aimed).of(compiled)

    async def _adopted(self, aimed: Aim) -> Compiled:
        rewrite = self._rewrite(aimed)
        if len(self.directive.files) == 1:
            compiled = await self.trials.compile(
                rewrite.prepared(aimed.command), bool(aimed.stand_ins)
            )
        else:
            packed = await packing.compile_packed(aimed.command, self.directive.paths, self.trials)
            if isinstance(packed, str):
                return await self._apart(aimed, packed)
            compiled = packed
        await self._refuse_hollow_kernels(aimed, aimed.command, compiled)
        return await rewrite.of(compiled)

    async def _apart(self, aimed: Aim, reason: str) -> Compiled:
        """Compiles a packed shard's files one by one, and joins their objects."""
        trials, command, rewrite = self.trials, aimed.command, self._rewrite(aimed)
        folder, files = trials.context.folder, self.directive.paths

        async def compile_one(number: int, file: str) -> tuple[Command, Compiled]:
            name = f"{trials.scratch}/{number}"
            own = command.with_source(file) if number else with_words(command, _FIRST_ALONE)
            own = own.with_output(f"{name}.o").with_depfile(f"{name}.d")
            compiled = await trials.compile(rewrite.prepared(own))
            await self._refuse_hollow_kernels(aimed, own, compiled)
            (folder / own.output).write_bytes((await rewrite.of(compiled)).data)
            return own, compiled

        parts = await together(compile_one(number, file) for number, file in enumerate(files))
        lto = link_time_options(command)
        if _WERE_APART in command.values("-D") and (
            lto or any(has_start_up_code(compiled.graph) for _, compiled in parts)
        ):
            raise KernshardError(
                f"families.{self.directive.family}: {', '.join(Path(f).name for f in files)} have "
                "start-up code, and in one shard it would not run as it did\n"
                "  Remove `shard-size`, or give these files a family without it."
            )
        if command.depfile:
            read = (name for own, _ in parts for name in read_depfile(folder / own.depfile))
            needs = dict.fromkeys(read)
            target = command.value("-MT") or command.output
            write_depfile(folder / command.depfile, target, needs, bool(command.values("-MP")))
        output = f"{trials.scratch}/joined.o"
        words = (self.launcher.linker, "-r", "-nostdlib", *lto, *(own.output for own, _ in parts))
        linked = await trials.context.run_well(Step(JOIN, (*words, "-o", output)))
        note = f"note: the files of {Path(command.source).stem} were compiled apart: {reason}\n"
        results = [Result(err=os.fsencode(note)), *(part.result for _, part in parts), linked]
        return Compiled(joined(results), (folder / output).read_bytes(), {})

    async def _refuse_hollow_kernels(self, aimed: Aim, command: Command, made: Compiled) -> None:
        await stale.refuse_hollow_kernels(
            aimed.stand_ins, made.summary, self.directive, command, self.trials
        )

    def _rewrite(self, aimed: Aim) -> _Rewrite:
        directive = self.directive
        if not aimed.is_changed and not directive.options:
            return self.unchanged if directive.files else _Rewrite()
        digest = digest_of(directive.library, gencode_flags(aimed.images), directive.options)
        exports = not directive.table
        return _Rewrite(
            f"{'kx' if exports else 'ks'}{digest[:12]}",
            exports,
            self.unchanged.mirrors,
            "" if directive.files else f"{directive.library}::{directive.family}",
            directive.safe_to_copy,
        )
