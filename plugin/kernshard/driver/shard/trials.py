"""Compiles and preprocesses a shard in other ways than the build asks, to learn about it."""

import itertools
import shutil
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from kernshard.driver.command import Command, spelled
from kernshard.driver.cuda import ask_nvcc
from kernshard.driver.options import Role
from kernshard.driver.ptx import Summary, read_summary
from kernshard.driver.shard.elf import Elf
from kernshard.driver.shard.graph import Graph
from kernshard.driver.steps import PREPROCESS, Context, Result, Step, StepError, together

Compiler = Callable[[Command, str | None], Awaitable[Result]]
"""Its last argument may name a file for the summary of the PTX."""


@dataclass(frozen=True)
class Compiled:
    result: Result
    data: bytes
    summary: Summary

    @cached_property
    def graph(self) -> Graph:
        return Graph(Elf(self.data))


@dataclass(frozen=True)
class Trials:
    """A step that fails raises `StepError`."""

    compiler: Compiler
    context: Context
    scratch: str
    """A folder for this shard alone, with the same name in every build."""
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    async def compile(self, command: Command, sums_up: bool = True) -> Compiled:
        """As the build asks, launcher and depfile included, but the object is only returned."""
        raw, summary = (str(Path(command.output).with_suffix(s)) for s in (".raw.o", ".summary"))
        folder, sums_up = self.context.folder, sums_up and command.is_cuda
        try:
            result = await self.compiler(command.with_output(raw), summary if sums_up else None)
            if result.status:
                raise StepError(result)
            found = read_summary((folder / summary).read_text()) if sums_up else {}
            return Compiled(result, (folder / raw).read_bytes(), found)
        finally:
            for name in (raw, summary):
                (folder / name).unlink(missing_ok=True)

    async def try_out(self, command: Command, purpose: str) -> Compiled:
        """With no launcher, so through the store."""
        name = f"{self.scratch}/{Path(command.source).stem}.{purpose}.o"
        return await self.compile(_aside(command).with_output(name))

    def without_source(self, command: Command) -> Command:
        """A generated shard gets its family's headers from its command, so those remain."""
        empty = f"{self.scratch}/empty{'.cu' if command.is_cuda else '.cpp'}"
        (self.context.folder / empty).touch()
        return command.with_source(empty)

    async def preprocess(self, command: Command) -> bytes:
        """For CUDA, as the device code of the command's one tier reads."""
        output = f"{self.scratch}/{next(self._numbers)}.ii"
        plain = _aside(command)
        plain = plain.with_options(plain.lacking(Role.COMPILE, Role.OUTPUT, Role.THREADS))
        words = (plain.program, "-E", *spelled(plain.options), "-o", output)
        return await self._text(Step(PREPROCESS, words, plain.variables, writes=(output,)))

    async def every_text(self, command: Command) -> list[bytes]:
        """For the host and for each tier. Nothing, if nvcc's steps are not understood."""
        if not command.is_cuda:
            return [await self.preprocess(command)]
        _, listing = await ask_nvcc(_aside(command), self.context, self.scratch)
        return await together(map(self._text, listing.preprocessing if listing else []))

    async def _text(self, step: Step) -> bytes:
        await self.context.run_well(step)
        file = self.context.folder / step.writes[0]
        try:
            return file.read_bytes()
        finally:
            file.unlink()


@contextmanager
def open_trials(command: Command, compiler: Compiler, context: Context) -> Iterator[Trials]:
    scratch = f"{command.output}.trials"
    shutil.rmtree(context.folder / scratch, ignore_errors=True)
    (context.folder / scratch).mkdir()
    try:
        yield Trials(compiler, context, scratch)
    finally:
        shutil.rmtree(context.folder / scratch, ignore_errors=True)


def _aside(command: Command) -> Command:
    return replace(command, launcher=()).with_options(command.lacking(Role.DEPFILE))
