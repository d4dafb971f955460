"""The options that a shard must have, and those that it must not."""

import os
import re
from collections.abc import Iterable
from itertools import takewhile

from kernshard.core.errors import KernshardError
from kernshard.driver.command import Command, Option, parse_options, spelled
from kernshard.driver.options import GCC, NVCC, Role
from kernshard.driver.steps import QUERY, Context, Step

SECTIONS = ("-ffunction-sections", "-fdata-sections")
"""With these, every reference from one function or variable to another shows in the object."""
GCC_KEEPING = "-fno-ipa-reference-addressable"
# GCC's and clang's. Otherwise a static variable vanishes from a file that only reads or writes it.
_KEEPING_VARIABLES = (GCC_KEEPING, "-fkeep-persistent-storage-variables")
_CHOOSE_THE_HOST_COMPILER = {
    "-ccbin",
    "--allow-unsupported-compiler",
    "-allow-unsupported-compiler",
}
_UNSAFE = re.compile(r"-rdc[= ]true|-dc|-dlto|--dlink-time-opt|--?lto|-flto(?:=.*)?")
_known_keeping: dict[tuple[str, ...], tuple[str, ...]] = {}


def with_words(command: Command, *words: str) -> Command:
    """They come after the command's own options. Launchers expect its files to stay last."""
    added = parse_options(words, NVCC if command.is_nvcc else GCC)
    last = (Role.COMPILE, Role.OUTPUT, Role.SOURCE)
    files = list(takewhile(lambda option: option.role in last, reversed(command.options)))
    place = len(command.options) - len(files)
    return command.with_options([*command.options[:place], *added, *command.options[place:]])


def with_host_options(command: Command, *words: str) -> Command:
    return with_words(command, *(f"-Xcompiler={w}" if command.is_nvcc else w for w in words))


def bare(command: Command) -> Command:
    """Its compilers, with no other option."""
    options = [option for option in command.options if option.name in _CHOOSE_THE_HOST_COMPILER]
    return Command((), command.program, command.is_nvcc, tuple(options), None)


async def keeping_variables(command: Command, context: Context) -> tuple[str, ...]:
    """The host compiler's option for that. Nothing if it has none, as clang before 17."""
    compiler = bare(command)
    if compiler.words not in _known_keeping:
        found: tuple[str, ...] = ()
        for option in _KEEPING_VARIABLES:
            asked = with_host_options(compiler, option, "-Werror")
            words = (*asked.words, "-E", "-x", "c++", os.devnull)
            if not (await context.run(Step(QUERY, words, asked.variables))).status:
                found = (option,)
                break
        _known_keeping[compiler.words] = found
    return _known_keeping[compiler.words]


def link_time_options(command: Command) -> tuple[str, ...]:
    """With these an object holds no machine code yet."""
    return spelled(option for option in command.options if option.name.startswith("-flto"))


def defers_code(options: Iterable[Option]) -> str | None:
    """The first option that puts off code generation until the link."""
    for option in options:
        is_forwarded = option.name.startswith("-X")
        own = f"{option.name}={option.value}" if option.value else option.name
        for candidate in (
            re.split(r"[, ]", option.value.strip('"')) if is_forwarded else (own, *option.words)
        ):
            if _UNSAFE.fullmatch(candidate):
                return candidate
    return None


def refuse_unsafe(options: Iterable[Option]) -> None:
    """At the link, images could be mixed up."""
    if option := defers_code(options):
        raise KernshardError(
            f"shards cannot be compiled with {option}\n"
            "  Separable compilation and LTO could make one shard run another's images.\n"
            "  Give the option to other targets only, and turn CUDA_SEPARABLE_COMPILATION\n"
            "  and INTERPROCEDURAL_OPTIMIZATION off for this one."
        )
