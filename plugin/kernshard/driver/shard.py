"""Compiles a shard with exactly its planned images, and keeps its host code to itself."""

import os
import subprocess
from pathlib import Path

from kernshard.core.errors import located
from kernshard.driver.aliases import add_aliases
from kernshard.driver.flags import (
    FIRST_OPTION,
    FLAG_VARIABLES,
    THREAD_OPTIONS,
    asked_threads,
    refuse_unsafe,
    with_environment_flags,
    with_options_files_read,
    without_architectures,
)
from kernshard.driver.sccache_steps import compile_in_steps
from kernshard.driver.symbols import isolate

MARKER = "// kernshard:"
"""Starts a shard's first line, which goes on with its symbols' scope and its gencodes."""
EXPORTING = "kx"
"""Starts the scope of a shard whose instantiations the project calls by name."""


def compile_shard(objcopy: str, readelf: str, command: list[str]) -> int:
    """Run a compile command of a Kernshard library, and return its exit status."""
    if "-c" not in command:  # another language, in a target that shards have joined
        os.execvp(command[0], command)
    source = Path(command[_last(command, "-c") + 1])
    with source.open(errors="replace") as file:
        first_line = file.readline()
    if not first_line.startswith(MARKER):
        os.execvp(command[0], command)
    # ccache takes `-gencode` for a `-g` option, and would then hit only in the same folder.
    scope, *gencodes = (
        first_line.removeprefix(MARKER).replace("-gencode", "--generate-code").split()
    )

    env = dict(os.environ)
    if gencodes:
        # Spelled out, the options from nvcc's variables can be filtered too.
        start = command.index(FIRST_OPTION)
        arguments = with_options_files_read(with_environment_flags(command[start:], env))
        command = [*command[:start], *gencodes, *without_architectures(arguments)]
        env = {name: value for name, value in env.items() if name not in FLAG_VARIABLES}
        if threads := _thread_options(source, arguments):
            env["NVCC_PREPEND_FLAGS"] = threads  # where no compiler cache hashes them
    with located(source.name):
        refuse_unsafe(command)

    # The object gets its real name only once it is isolated, whenever this process may die.
    position = _last(command, "-o") + 1
    output = Path(command[position])
    compiled = output.with_suffix(".raw.o")
    command[position] = str(compiled)
    launchers = (
        [Path(word).name for word in command[: command.index(gencodes[0])]] if gencodes else []
    )
    if "sccache" in launchers:
        status = compile_in_steps(command, launchers.index("sccache"), compiled, env)
    else:
        status = subprocess.call(command, env=env)
    if status == 0:
        isolate(compiled, scope, objcopy, readelf)
        if scope.startswith(EXPORTING):
            add_aliases(compiled, f".{scope}")
        compiled.replace(output)
    return status


def _thread_options(source: Path, arguments: list[str]) -> str | None:
    """The gate's, or without a gate the plan's, unless the user has their own."""
    planned, given = source.with_suffix(".threads"), os.environ.get(THREAD_OPTIONS, "")
    if asked_threads(arguments) is not None:
        return None
    # With --split-compile, nvcc's tools would race it for the gate's tokens.
    if given and not ("--jobserver" in given and "split-compile" in " ".join(arguments)):
        return given
    return f"--threads={planned.read_text()}" if not given and planned.exists() else None


def _last(command: list[str], option: str) -> int:
    return len(command) - 1 - command[::-1].index(option)
