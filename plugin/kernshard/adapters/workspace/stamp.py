"""What a build folder was built with, as far as its build tool cannot see it."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from kernshard.core.files import read_cached

# What GCC, binutils and nvcc read from the environment, unseen by the build tool.
_COMPILER_VARIABLES = re.compile(
    r"CPATH|\w+_INCLUDE_PATH|LIBRARY_PATH|LD_RUN_PATH|GCC_\w+|COMPILER_PATH|SOURCE_DATE_EPOCH"
    r"|NVCC_\w+|(?:CUDAFE|PTXAS|OPENCC|OCG|NVVM|NVLINK)_FLAGS|(?:SYSTEM_)?INCLUDES|LIBRARIES"
    r"|CCC_\w+"
)
# What differs from one shell or run to the next, and means nothing to a build.
_VOLATILE = re.compile(
    r"_.*|(?:OLD)?PWD|SHLVL|TMPDIR|COLUMNS|LINES|TERM\w*|TMUX\w*|WINDOWID|(?:SSH|XDG|DBUS|PIP|UV)_\w+"
    r"|PEP517_\w+|PYTEST_\w+|KERNSHARD_\w+|CMAKE_BUILD_PARALLEL_LEVEL|MAX_JOBS|SKBUILD_BUILD_TOOL_ARGS"
)
_UNLISTED_TOOLS = ("gcc", "as", "ld")  # nvcc and the compilers find these on PATH


class Stamp(msgspec.Struct):
    compilers: str = ""
    environment: str = ""
    cmake_files: str = ""
    programs: list[str] = []
    """The compilers' paths, which CMake forgets while it looks for them again."""


def take_stamp(folder: Path, env: Mapping[str, str], settings: str, programs: list[str]) -> Stamp:
    """Of the compilers `programs`, or else of those that CMake has found."""
    found = [file.read_bytes() for file in sorted(folder.glob("CMakeFiles/*/CMake*.cmake"))]
    named = re.findall(r'^set\(CMAKE_\w+_COMPILER "(.+)"\)', os.fsdecode(b"".join(found)), re.M)
    programs = programs or sorted(named)
    tools = [
        _identity(shutil.which(p, path=env.get("PATH"))) for p in (*programs, *_UNLISTED_TOOLS)
    ]
    variables = sorted(env.items())
    return Stamp(
        _digest([*tools, *(v for v in variables if _COMPILER_VARIABLES.fullmatch(v[0]))]),
        _digest([settings, *(v for v in variables if not _VOLATILE.fullmatch(v[0]))]),
        _digest([*found, *(file.read_bytes() for file in _cmake_files(folder) if file.is_file())]),
        programs,
    )


class _CMakeFile(msgspec.Struct, rename={"is_generated": "isGenerated", "is_cmake": "isCMake"}):
    path: str
    is_generated: bool = False
    is_cmake: bool = False


class _CMakeFiles(msgspec.Struct):
    paths: dict[str, str] = {}
    inputs: list[_CMakeFile] = []


def _cmake_files(folder: Path) -> list[Path]:
    """The project's CMake files, from the file API's reply that scikit-build-core asks for."""
    replies = sorted(folder.glob(".cmake/api/v1/reply/cmakeFiles-*.json"))
    listing = read_cached(replies[-1], _CMakeFiles, _CMakeFiles()) if replies else _CMakeFiles()
    source = Path(listing.paths.get("source", ""))
    return [
        source / i.path
        for i in listing.inputs
        if not i.is_generated and not i.is_cmake and not i.path.endswith((".toml", ".json"))
    ]


def _identity(program: str | None) -> object:
    """A wrapper script stays the same when what it runs is upgraded, so ask for the version too."""
    if program is None:
        return None
    stat = Path(program).stat()
    version = subprocess.run(
        [program, "--version"], capture_output=True, env=os.environ | {"LC_ALL": "C"}
    )
    return os.path.realpath(program), stat.st_size, stat.st_mtime_ns, version.stdout


def _digest(values: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(values)).encode()).hexdigest()[:24]
