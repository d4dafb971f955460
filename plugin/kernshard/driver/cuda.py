"""Compiles a CUDA file by running nvcc's steps, side by side and only where they are not stored."""

import asyncio
import os
import re
import signal
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from kernshard.driver.command import Command, spelled
from kernshard.driver.depfile import read_depfile, write_depfile
from kernshard.driver.digests import digest_of, file_digest
from kernshard.driver.dryrun import Listing, read_listing
from kernshard.driver.host import HostCompiler, ask_host_compiler, names_a_file
from kernshard.driver.options import Role
from kernshard.driver.reuse import Key, reused
from kernshard.driver.scan import marked_places
from kernshard.driver.steps import (
    HOST,
    PREPROCESS,
    QUERY,
    Context,
    Result,
    Step,
    StepError,
    joined,
    together,
)
from kernshard.driver.text import Reach, Text, read_text

_FILE_NAME, _PATH_NAME, _SEED = "--orig_src_file_name", "--orig_src_path_name", "--frandom-seed"
_FIRST_WITH_SEED = (12, 9)
_HAS_PLACES = {"-g", "-generate-line-info", "--debug_mode"}
# What the code that nvcc's tools write includes, for the host compiler. That header has two halves.
_STUB_HEADERS = """\
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include "crt/host_runtime.h"
#include "crt/host_runtime.h"
#include "fatbinary_section.h"
"""
_SENT_TO_SCCACHE = {"cudafe++", "cicc", "ptxas", HOST}


async def compile_cuda(command: Command, context: Context, scratch: str) -> Result | None:
    """None if it has to run whole. `scratch` is a folder for this command alone.

    With sccache as the command's launcher, each step goes through that.
    """
    asked = command.with_options(command.lacking(Role.THREADS))
    words = (asked.program, "--dryrun", *replace(asked, launcher=()).words[1:])
    answer = await context.run(Step(QUERY, words, asked.variables | {"TMPDIR": scratch}))
    stem = re.sub(r"\W", "_", Path(command.source).stem, flags=re.A)
    listing = read_listing(os.fsdecode(answer.err), scratch, stem)
    if answer.status or listing is None:
        return None
    compile_ = _Compile(command, listing, context, scratch)
    try:
        result = await compile_.run()
    except StepError as error:
        result = joined([*compile_.results(), error.result])
    return result and joined([Result(0, answer.out, os.fsencode(listing.messages)), result])


class _Compile:
    def __init__(self, command: Command, listing: Listing, context: Context, scratch: str) -> None:
        self._command, self._listing, self._scratch = command, listing, scratch
        self._context = context
        self._env = {**context.env, **listing.steps[-1].variables}
        self._preprocessing = [step for step in listing.steps if step.tool == PREPROCESS]
        *self._tools, self._host = (step for step in listing.steps if step.tool != PREPROCESS)
        self._texts: dict[str, Text] = {}
        self._results: dict[tuple[str, ...], Result] = {}
        self._has_line_tables = any(_HAS_PLACES.intersection(step.words) for step in self._tools)
        self._reach = Reach.PLACES if self._has_line_tables else Reach.TOKENS
        self._dates: list[tuple[int, int]] = []

    def results(self, steps: Sequence[Step] = ()) -> list[Result]:
        """Of those that have ended well, in nvcc's order."""
        wanted = (step.writes for step in steps or self._listing.steps)
        return [self._results[writes] for writes in wanted if writes in self._results]

    async def run(self) -> Result | None:
        context, host = self._context, self._listing.host
        if any(map(self._reads_other_files, self._tools)):
            return None
        (context.folder / host.source).touch()  # clang answers only for a file that exists
        compiler = await ask_host_compiler(host, context, self._host.variables)
        if compiler is None:
            return None
        preprocessing = [*self._preprocessing, *([self._stub_headers()] if context.store else [])]
        await together(self._preprocess(step, compiler) for step in preprocessing)
        self._write_depfile()

        self._reach = max(self._reach, compiler.reach)
        self._dates = self._source_dates()
        self._tools = [self._with_steady_module_id(step) for step in self._tools]
        key = await asyncio.to_thread(self._key_of_all, compiler) if context.store else None
        made = await reused(
            context, key, [host.output], self._run_tools, may_keep=self._stub_read_no_more
        )
        return joined([*self.results(self._preprocessing), made])

    async def _preprocess(self, step: Step, compiler: HostCompiler) -> None:
        self._results[step.writes] = await self._run(step)
        [name] = step.writes
        self._texts[name] = await read_text(name, self._context, compiler.is_clang)

    async def _run_tools(self) -> Result:
        done = {step.writes: asyncio.Event() for step in self._tools}

        async def run_when_ready(step: Step) -> None:
            for writes, event in done.items():
                if set(writes) & set(step.reads):
                    await event.wait()
            key = await asyncio.to_thread(self._key, step) if self._context.store else None
            work = lambda: self._run(step)  # noqa: E731
            self._results[step.writes] = await reused(
                self._context, key, step.writes, work, lambda: self._source_dates() == self._dates
            )
            done[step.writes].set()

        await together(map(run_when_ready, self._tools))
        listing = ("-MD", "-MF", f"{self._scratch}/host.d") if self._context.store else ()
        try:
            result = await self._run(replace(self._host, words=(*self._host.words, *listing)))
        except StepError as error:
            if not self._points_into_old_stub(error.result):
                raise
            result = error.result
        if self._points_into_old_stub(result):
            self._reach = Reach.PLACES
            return await self._run_tools()
        return joined([*self.results(self._tools), result])

    async def _run(self, step: Step) -> Result:
        launcher = self._command.launcher if step.tool in _SENT_TO_SCCACHE else ()
        result = await self._context.run(replace(step, words=(*launcher, *step.words)))
        if result.status - 128 in set(signal.Signals):  # nvcc would have said so
            death = f"error: {step.tool} died of {signal.Signals(result.status - 128).name}\n"
            result = replace(result, err=result.err + death.encode())
        if result.status:
            raise StepError(result)
        return result

    def _with_steady_module_id(self, step: Step) -> Step:
        """nvcc makes private names unique with the source's path and a process number.

        The object's path does that as well, and is the same in every build and checkout.
        """
        if _PATH_NAME not in step.words:
            return step
        words, output = list(step.words), self._command.output
        if self._reach < Reach.PLACES:
            words[words.index(_PATH_NAME) + 1] = output
        if self._listing.version >= _FIRST_WITH_SEED and _SEED not in words:
            variant = digest_of(output, self._command.values("-D"))
            words[1:1] = [_SEED, str(zlib.crc32(variant.encode()))]
        return replace(step, words=tuple(words))

    def _reads_other_files(self, step: Step) -> bool:
        """A wrapper or nvcc's profile may have added such an option."""
        return any(
            names_a_file(word, self._context.folder)
            for before, word in pairwise(step.words)
            if before not in (_FILE_NAME, _PATH_NAME) and not word.startswith("--ident=")
        )

    def _stub_headers(self) -> Step:
        """Preprocesses what the host compiler will read beside the files of the other steps."""
        host, file = self._listing.host, f"{self._scratch}/stub"
        (self._context.folder / f"{file}.h").write_text(_STUB_HEADERS)
        options = spelled(host.lacking(Role.COMPILE, Role.OUTPUT, Role.SOURCE))
        words = (host.program, "-E", *options, "-w", f"{file}.h", "-o", f"{file}.ii")
        return Step(PREPROCESS, words, self._host.variables, writes=(f"{file}.ii",))

    def _stub_text(self) -> Text:
        """Its digests cover the headers whole, since the stub uses their macros."""
        text = self._texts[f"{self._scratch}/stub.ii"]
        _, lines, places = text.digests
        headers = {
            name: is_system for name, is_system in text.files.items() if self._is_input(name)
        }
        return replace(text, digests=(lines, lines, places), files=headers)

    def _is_input(self, name: str) -> bool:
        return not name.startswith(f"{self._scratch}/")

    def _stub_read_no_more(self) -> bool:
        folder = self._context.folder
        read = filter(self._is_input, read_depfile(folder / self._scratch / "host.d"))
        known = {(folder / name).resolve() for name in self._stub_text().files}
        return known.issuperset((folder / name).resolve() for name in read)

    def _points_into_old_stub(self, result: Result) -> bool:
        """cicc's stub has line markers, which are out of date if it is from before a comment."""
        if not result.err or not self._context.reused or self._reach == Reach.PLACES:
            return False
        stubs = (self._context.folder / self._scratch).glob("*.stub.c")
        places = (place for stub in stubs for place in marked_places(stub.read_bytes()))
        return any(os.fsencode(place) in result.err for place in places if ".stub.c" not in place)

    def _write_depfile(self) -> None:
        command = self._command
        if command.depfile:
            wants_all = bool(command.values("-MD"))
            files = (self._texts[step.writes[0]].files for step in self._preprocessing)
            needs = (n for each in files for n, system in each.items() if wants_all or not system)
            write_depfile(
                self._context.folder / command.depfile,
                command.value("-MT") or command.output,
                dict.fromkeys(needs),
                with_empty_rules=bool(command.values("-MP")),
            )

    def _key(self, step: Step) -> Key:
        texts = [self._texts[name] for name in step.reads if name in self._texts]
        files = [self._context.folder / name for name in step.reads if name not in self._texts]
        dates = self._dates if step.tool == "ptxas" else []
        # cudafe++ hands every line marker on to the host compiler.
        reach = Reach.PLACES if step.tool == "cudafe++" else self._reach
        fixed = (self._tool_and_arguments(step), list(map(file_digest, files)), dates)
        return Key(fixed, texts, reach if texts else Reach.TOKENS, step.words[1:])

    def _key_of_all(self, compiler: HostCompiler) -> Key:
        """For the object, so that a compile with nothing new needs none of the other outputs."""
        texts = [self._texts[step.writes[0]] for step in self._preprocessing]
        host = spelled(self._listing.host.having(Role.MACRO))
        fixed = (
            list(map(self._tool_and_arguments, self._tools)),
            compiler.digest,
            host,
            self._dates,
        )
        paths = (spelled(self._command.lacking(Role.THREADS)), self._host.words)
        return Key(fixed, [*texts, self._stub_text()], self._reach, paths)

    def _tool_and_arguments(self, step: Step) -> tuple[object, ...]:
        digests, (program, *arguments) = self._context.digests, step.words
        if _FILE_NAME in arguments:  # its folder shows in messages alone
            place = arguments.index(_FILE_NAME) + 1
            arguments[place] = Path(arguments[place]).name
        libraries = Path(self._env.get("NVVMIR_LIBRARY_DIR", os.devnull)).glob("*.bc")
        return (
            digests.program(program, self._context.folder, self._env),
            [digests.data(file) for file in sorted(libraries)] if step.tool == "cicc" else [],
            arguments,
        )

    def _source_dates(self) -> list[tuple[int, int]]:
        """ptxas puts a file's date and size into a cubin's line table, for debuggers to compare."""
        if not self._has_line_tables:
            return []
        names = (name for text in self._texts.values() for name in text.files)
        files = sorted({self._context.folder / name for name in filter(self._is_input, names)})
        return [(int(status.st_mtime), status.st_size) for status in map(Path.stat, files)]
