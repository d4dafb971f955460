"""Reads and filters the options of nvcc. The launcher imports this, so it stays light."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kernshard.core.errors import KernshardError

FIRST_OPTION = "-forward-unknown-to-host-compiler"
"""What CMake starts each of nvcc's command lines with."""
THREAD_OPTIONS = "_KERNSHARD_THREADS"
"""The variable in which the gate gives a shard its options for threads."""
FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_ARCHITECTURE = {
    "-gencode",
    "--generate-code",
    "-arch",
    "--gpu-architecture",
    "-code",
    "--gpu-code",
}
_OPTIONS_FILE = {"-optf", "--options-file"}
_FORWARDING = re.compile(r"-X[a-z]+|--[a-z]+-options")
_UNSAFE = re.compile(
    r"(?:-rdc|--relocatable-device-code)[= ]true|-dc|--device-c"
    r"|-dlto|--dlink-time-opt|--?lto|-flto(?:=[^ ,]*)?"
)


def _split(arguments: Iterable[str], names: set[str]) -> tuple[list[str | None], list[str]]:
    """The arguments with None in place of each option of `names`, and those options' values."""
    others: list[str | None] = []
    values = []
    remaining = iter(arguments)
    for argument in remaining:
        name, joined, value = argument.partition("=")
        if name in names:
            others.append(None)
            values.append(value if joined else next(remaining, ""))
        else:
            others.append(argument)
            if _FORWARDING.fullmatch(argument):  # what follows belongs to another tool
                others.append(next(remaining, None))
    return others, values


def with_environment_flags(arguments: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """The arguments between those that nvcc would add from its variables, which have no quoting."""
    before, after = (env.get(name, "").split() for name in FLAG_VARIABLES)
    return [*before, *arguments, *after]


def asked_threads(arguments: Iterable[str]) -> int | None:
    """The value of `--threads`, where 0 means one for each core."""
    spelled_out = (re.sub(r"^-t(?=\d)", "-t=", argument) for argument in arguments)
    values = [value for value in _split(spelled_out, {"-t", "--threads"})[1] if value.isdigit()]
    return int(values[-1]) if values else None


def without_architectures(arguments: Iterable[str]) -> list[str]:
    return [argument for argument in _split(arguments, _ARCHITECTURE)[0] if argument is not None]


def with_options_files_read(arguments: Iterable[str], folder: Path = Path()) -> list[str]:
    """The arguments with each options file replaced by what it holds."""
    others, files = _split(arguments, _OPTIONS_FILE)
    result = []
    for argument in others:
        if argument is not None:
            result.append(argument)
        elif files:
            for name in files.pop(0).split(","):
                result += with_options_files_read(shlex.split((folder / name).read_text()), folder)
    return result


def refuse_unsafe(arguments: Sequence[str]) -> None:
    """These options put off code generation until the link, where images could be mixed up."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        forwarded = re.split(r"[=, ]", argument) if _FORWARDING.match(argument) else []
        for candidate in (*argument.split(","), f"{argument} {following}", *forwarded):
            if _UNSAFE.fullmatch(candidate):
                raise KernshardError(
                    f"shards cannot be compiled with {candidate}\n"
                    "  Separable compilation and LTO could make one shard run another's images.\n"
                    "  Give the option to other targets only, and turn CUDA_SEPARABLE_COMPILATION\n"
                    "  and INTERPROCEDURAL_OPTIMIZATION off for this one."
                )
