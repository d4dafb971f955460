"""Compiles a C or C++ file with GCC or clang, unless the store has its object.

The compiler runs on the source, as the build asked. On preprocessed text it would give other
warnings and other columns.
"""

import asyncio
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kernshard.driver.command import Command, spelled
from kernshard.driver.digests import digest_of, within
from kernshard.driver.options import Role
from kernshard.driver.reuse import Key, reused
from kernshard.driver.steps import HOST, PREPROCESS, QUERY, Context, Result, Step
from kernshard.driver.text import Reach, is_unchanged, read_text

_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|([^\s|]+)')
_COMPILERS = {"cc1", "cc1plus", "-cc1"}
# As GCC's and clang's own programs get them. A wrapper or a specs file may have added one.
_HAS_PLACES = re.compile(r"-g(?!0$|no-)\w.*|-g|-debug-info-kind=.*|-flto.*|-fsanitize.*")
_HAS_OTHER_FILES = re.compile(
    r"-f(?:(?:auto-)?profile|branch-prob|(?:pass-)?plugin|module|test-cov|dump-(?!.*=stdout$)"
    r"|time-trace|stack-usage|opt-info|callgraph).*"
    r"|-(?:load|include-pch|g?split-dwarf.*|coverage-(?:notes|data)-file.*|aux-info)"
)
_NAME_THE_FILES = {"-dumpdir", "-dumpbase", "-o", "-main-file-name"}


@dataclass(frozen=True)
class HostCompiler:
    """What a command really runs."""

    digest: str
    """Of the programs and their arguments, but for the preprocessor's."""
    is_clang: bool
    reach: Reach


async def ask_host_compiler(
    command: Command, context: Context, variables: Mapping[str, str]
) -> HostCompiler | None:
    """None unless it is GCC or clang, and uses no files but the source's and the object."""
    arguments = spelled(command.lacking(Role.PATH, Role.MACRO, Role.DEPFILE))
    answer = await context.run(
        Step(QUERY, (command.program, "-###", "-pipe", *arguments), variables)
    )
    runs = [
        [re.sub(r"\\(.)", r"\1", quoted) or bare for quoted, bare in _WORD.findall(line)]
        for line in os.fsdecode(answer.err).splitlines()
        if line.startswith(" ") and not line.startswith(" (")
    ]
    compiling = [run for run in runs if _COMPILERS & {Path(run[0]).name, *run[1:2]}]
    words = [
        word
        for run in runs
        for before, word in pairwise(run)
        if word != command.source and before not in _NAME_THE_FILES
    ]
    if answer.status or len(compiling) != 1 or any(map(_HAS_OTHER_FILES.fullmatch, words)):
        return None
    if any(names_a_file(word, context.folder) for word in words):
        return None

    def digest() -> str:
        env = {**context.env, **variables}
        names = [command.program, *(run[0] for run in runs)]
        programs = [context.digests.program(name, context.folder, env) for name in names]
        # Debug information alone shows the folder, and then the text's digest has it.
        return digest_of(programs, [w for w in words if "-compilation-dir" not in w])

    reach = Reach.PLACES if any(map(_HAS_PLACES.fullmatch, words)) else Reach.TOKENS
    return HostCompiler(await asyncio.to_thread(digest), "-cc1" in compiling[0], reach)


def names_a_file(word: str, folder: Path) -> bool:
    """Whether a tool may read a file because of this argument."""
    value = word.rpartition("=")[2].removeprefix("@")
    return not value.startswith("-") and os.path.isfile(*within(folder, [value]))


async def compile_host(command: Command, context: Context, scratch: str) -> Result | None:
    """None if it has to run whole. `scratch` is a folder for this command alone."""
    compiler = await ask_host_compiler(command, context, {})
    if compiler is None:
        return None
    preprocessed = f"{scratch}/preprocessed"
    words = (*_preprocessing(command, compiler), "-o", preprocessed)
    if (await context.run(Step(PREPROCESS, words))).status:
        return None  # the compiler says best what is wrong
    text = await read_text(preprocessed, context, compiler.is_clang)

    def listed_files() -> bytes:
        return (context.folder / command.depfile).read_bytes() if command.depfile else b""

    # The compiler expands macros in some pragmas, which the preprocessor leaves as they are.
    macros = spelled(command.having(Role.MACRO))
    fixed = (compiler.digest, macros, Path(command.source).name)
    key = Key(fixed, [text], max(compiler.reach, Reach.LINES), spelled(command.options))
    listed = listed_files()
    return await reused(
        context,
        key,
        [command.output],
        lambda: context.run_well(Step(HOST, command.words)),
        # The lists differ if a new header has come to hide another.
        may_keep=lambda: is_unchanged(text, context) and listed_files() == listed,
    )


def _preprocessing(command: Command, compiler: HostCompiler) -> list[str]:
    """It also writes the depfile, as the compile would."""
    words = [command.program, "-E", *spelled(command.lacking(Role.COMPILE, Role.OUTPUT))]
    if not compiler.is_clang:
        words.append("-fpch-preprocess")
    if command.depfile and not command.values("-MF"):
        words += ["-MF", command.depfile]
    if command.depfile and not (command.values("-MT") or command.values("-MQ")):
        words += ["-MQ", command.output]
    return words
