"""Compiles a CUDA file by running nvcc's steps, side by side and only where they are not stored."""

import asyncio
import os
import re
import signal
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernshard.driver import cuda_keys, ptx
from kernshard.driver.command import Command
from kernshard.driver.cuda_keys import Keys
from kernshard.driver.depfile import write_depfile
from kernshard.driver.dryrun import Listing, read_listing
from kernshard.driver.host import HostCompiler, ask_host_compiler
from kernshard.driver.options import Role
from kernshard.driver.reuse import reused
from kernshard.driver.scan import marked_places
from kernshard.driver.steps import HOST, QUERY, Context, Result, Step, StepError, joined, together
from kernshard.driver.text import Reach, Text, read_text

_SENT_TO_SCCACHE = {"cudafe++", "cicc", "ptxas", HOST}


async def ask_nvcc(
    command: Command, context: Context, scratch: str
) -> tuple[Result, Listing | None]:
    """What it would run, if that is understood, with its temporary files in `scratch`."""
    asked = replace(command, launcher=()).with_options(command.lacking(Role.THREADS))
    words = (asked.program, "--dryrun", *asked.words[1:])
    answer = await context.run(Step(QUERY, words, asked.variables | {"TMPDIR": scratch}))
    stem = re.sub(r"\W", "_", Path(command.source).stem, flags=re.A)
    return answer, None if answer.status else read_listing(os.fsdecode(answer.err), scratch, stem)


async def compile_cuda(
    command: Command, context: Context, scratch: str, summary: str | None
) -> Result | None:
    """None if it has to run whole. `scratch` is a folder for this command alone.

    With sccache as the command's launcher, each step goes through that. The file `summary`, if one
    is named, gets that of the PTX.
    """
    answer, listing = await ask_nvcc(command, context, scratch)
    if not listing or any(cuda_keys.reads_other_files(s, context.folder) for s in listing.tools):
        return None
    (context.folder / listing.host.source).touch()  # clang answers only for a file that exists
    compiler = await ask_host_compiler(listing.host, context, listing.steps[-1].variables)
    if not compiler:
        return None

    steps = _Steps(command, listing, compiler, context, scratch, summary)
    try:
        results = await steps.run()
    except StepError as error:
        results = [*steps.results(listing.steps), error.result]
    return joined([Result(0, answer.out, os.fsencode(listing.messages)), *results])


class _Steps:
    def __init__(
        self,
        command: Command,
        listing: Listing,
        compiler: HostCompiler,
        context: Context,
        scratch: str,
        summary: str | None,
    ) -> None:
        self._summaries = [summary] if summary else []
        self._reach = Reach.PLACES if cuda_keys.has_line_tables(listing) else compiler.reach
        self._listing = cuda_keys.with_steady_module_id(listing, command, self._reach)
        self._command, self._compiler, self._context = command, compiler, context
        self._scratch, self._host_depfile = scratch, f"{scratch}/host.d"
        self._results: dict[tuple[str, ...], Result] = {}

    def results(self, steps: Iterable[Step]) -> list[Result]:
        """Of those that have ended well."""
        return [self._results[step.writes] for step in steps if step.writes in self._results]

    async def run(self) -> list[Result]:
        context, listing = self._context, self._listing
        stub = [cuda_keys.stub_preprocessing(listing, self._scratch)] if context.store else []
        # A build's first compile takes the tools' digests while it waits for the preprocessor.
        tools = (cuda_keys.tool_and_arguments(step, context) for step in listing.tools if stub)
        reading_tools = asyncio.create_task(asyncio.to_thread(list, tools))
        found = await together(map(self._preprocess, [*listing.preprocessing, *stub]))
        await reading_tools
        texts = {s.writes[0]: text for s, text in zip(listing.preprocessing, found, strict=False)}
        self._write_depfile(texts.values())
        if not context.store:
            return [*self.results(listing.preprocessing), await self._make_object(None)]

        has_dates = cuda_keys.has_line_tables(listing)
        dates = cuda_keys.source_dates(texts, context.folder) if has_dates else []
        keys = Keys(context, texts, found[-1], self._reach, dates)
        key = await asyncio.to_thread(keys.of_object, self._command, listing, self._compiler)
        if self._summaries:
            key = replace(key, fixed=(key.fixed, context.digests.data(ptx.__file__)))
        made = await reused(
            context,
            key,
            [listing.host.output, *self._summaries],
            partial(self._make_object, keys),
            partial(keys.covers_host_step, self._host_depfile, self._scratch),
        )
        return [*self.results(listing.preprocessing), made]

    async def _preprocess(self, step: Step) -> Text:
        self._results[step.writes] = await self._run(step)
        return await read_text(step.writes[0], self._context, self._compiler.is_clang)

    async def _make_object(self, keys: Keys | None) -> Result:
        await self._run_tools(keys)
        host = self._listing.steps[-1]
        listing_files = ("-MD", "-MF", self._host_depfile) if keys else ()
        try:
            result = await self._run(replace(host, words=(*host.words, *listing_files)))
        except StepError as error:
            result = error.result
        if keys and keys.reach < Reach.PLACES and self._points_into_old_stub(result):
            return await self._make_object(replace(keys, reach=Reach.PLACES))
        if result.status:
            raise StepError(result)
        for name in self._summaries:
            files = [self._context.folder / file for file in self._listing.ptx_files]
            text = await asyncio.to_thread(ptx.summary_text, files)
            (self._context.folder / name).write_text(text)
        return joined([*self.results(self._listing.tools), result])

    async def _run_tools(self, keys: Keys | None) -> None:
        written = {name: asyncio.Event() for step in self._listing.tools for name in step.writes}

        async def run_when_ready(step: Step) -> None:
            for name in written.keys() & step.reads:
                await written[name].wait()
            work = partial(self._run, step)
            if keys:
                key = await asyncio.to_thread(keys.of_step, step)
                result = await reused(self._context, key, step.writes, work, keys.dates_hold)
            else:
                result = await work()
            self._results[step.writes] = result
            for name in step.writes:
                written[name].set()

        await together(map(run_when_ready, self._listing.tools))

    async def _run(self, step: Step) -> Result:
        launcher = self._command.launcher if step.tool in _SENT_TO_SCCACHE else ()
        result = await self._context.run(replace(step, words=(*launcher, *step.words)))
        if result.status - 128 in set(signal.Signals):  # nvcc would have said so
            death = f"error: {step.tool} died of {signal.Signals(result.status - 128).name}\n"
            result = replace(result, err=result.err + death.encode())
        if result.status:
            raise StepError(result)
        return result

    def _points_into_old_stub(self, result: Result) -> bool:
        """cicc's stub has line markers, which are out of date if it is from before a comment."""
        if not result.err or not self._context.reused:
            return False
        stubs = (self._context.folder / self._scratch).glob("*.stub.c")
        places = (place for stub in stubs for place in marked_places(stub.read_bytes()))
        return any(os.fsencode(place) in result.err for place in places if ".stub.c" not in place)

    def _write_depfile(self, texts: Iterable[Text]) -> None:
        command, wants_all = self._command, bool(self._command.values("-MD"))
        files = (file for text in texts for file in text.files.items())
        if command.depfile:
            write_depfile(
                self._context.folder / command.depfile,
                command.value("-MT") or command.output,
                dict.fromkeys(name for name, is_system in files if wants_all or not is_system),
                with_empty_rules=bool(command.values("-MP")),
            )
