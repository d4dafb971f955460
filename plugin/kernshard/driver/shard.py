"""Gives a shard exactly its planned images, and keeps its host code to itself."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernshard.core.errors import KernshardError, located
from kernshard.driver.command import Command, Option, parse_options
from kernshard.driver.options import NVCC, Role

MARKER = "// kernshard:"
"""Starts a shard's first line, which goes on with its symbols' scope and its gencodes."""
LAUNCHER = Path(__file__).with_name("__main__.py")
_UNSAFE = re.compile(r"-rdc[= ]true|-dc|-dlto|--dlink-time-opt|--?lto|-flto(?:=.*)?")


@dataclass(frozen=True)
class Binutils:
    """What CMake has put in front of the compiles of a library with shards."""

    python: str
    objcopy: str
    readelf: str


@dataclass(frozen=True)
class Directive:
    """A shard's first line."""

    scope: str
    gencodes: tuple[str, ...]


def split_launcher(words: Sequence[str]) -> tuple[Binutils | None, Sequence[str]]:
    """Kernshard's launcher, if the command starts with it, and the rest of the command."""
    match words:
        case [python, "-I", "-S", script, objcopy, readelf, *rest] if script.endswith(
            "/".join(LAUNCHER.parts[-3:])
        ):
            return Binutils(python, objcopy, readelf), rest
    return None, words


def read_directive(command: Command, folder: Path) -> Directive | None:
    """None for the other files of a target that shards have joined."""
    source = folder / command.source
    if not command.having(Role.COMPILE) or not source.is_file():
        return None
    with source.open(errors="replace") as file:
        line = file.readline()
    if not line.startswith(MARKER):
        return None
    # ccache takes `-gencode` for a `-g` option, and would then hit only in the same folder.
    scope, *gencodes = line.removeprefix(MARKER).replace("-gencode", "--generate-code").split()
    return Directive(scope, tuple(gencodes))


def aimed(command: Command, directive: Directive) -> Command:
    """The command with the directive's gencodes in the place of any others."""
    with located(Path(command.source).name):
        refuse_unsafe(command.options)
    gencodes = parse_options(directive.gencodes, NVCC)
    return command.with_options([*gencodes, *command.lacking(Role.ARCHITECTURE)])


def refuse_unsafe(options: Iterable[Option]) -> None:
    """These options put off code generation until the link, where images could be mixed up."""
    for option in options:
        is_forwarded = option.name.startswith("-X")
        own = f"{option.name}={option.value}" if option.value else option.name
        for candidate in (
            re.split(r"[, ]", option.value.strip('"')) if is_forwarded else (own, *option.words)
        ):
            if _UNSAFE.fullmatch(candidate):
                raise KernshardError(
                    f"shards cannot be compiled with {candidate}\n"
                    "  Separable compilation and LTO could make one shard run another's images.\n"
                    "  Give the option to other targets only, and turn CUDA_SEPARABLE_COMPILATION\n"
                    "  and INTERPROCEDURAL_OPTIMIZATION off for this one."
                )
