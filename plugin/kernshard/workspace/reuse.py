"""Prepares a used build folder, so that building in it gives what a clean one would."""

import hashlib
import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from scikit_build_core.program_search import get_ninja_programs

from kernshard.files import read_cached, write_if_changed
from kernshard.workspace.inputs import NinjaFolder, start_watching

# What GCC, binutils and nvcc read from the environment, unseen by the build tool.
_COMPILER_VARIABLES = re.compile(
    r"CPATH|\w+_INCLUDE_PATH|LIBRARY_PATH|LD_RUN_PATH|GCC_\w+|COMPILER_PATH|SOURCE_DATE_EPOCH"
    r"|NVCC_\w+|(?:CUDAFE|PTXAS|OPENCC|NVVM)_FLAGS|(?:SYSTEM_)?INCLUDES|LIBRARIES|CCC_\w+"
)
# What differs from one shell or run to the next, and means nothing to a build.
_VOLATILE = re.compile(
    r"_.*|(?:OLD)?PWD|SHLVL|TMPDIR|COLUMNS|LINES|TERM\w*|TMUX\w*|WINDOWID|(?:SSH|XDG|DBUS|PIP|UV)_\w+"
    r"|PEP517_\w+|PYTEST_\w+|KERNSHARD_\w+|CMAKE_BUILD_PARALLEL_LEVEL|MAX_JOBS|SKBUILD_BUILD_TOOL_ARGS"
)
_CACHE_ENTRY = re.compile(r"^((?://.*\n)*)([\w.-]+):\w+=(.*)\n", re.M)
_UNLISTED_TOOLS = ("gcc", "as", "ld")  # nvcc and the compilers find these on PATH


class _Stamp(msgspec.Struct):
    compilers: str = ""
    environment: str = ""
    cmake_files: str = ""


@dataclass(frozen=True)
class BuildFolder:
    path: Path
    project: Path
    is_ours: bool
    """Kernshard may clear its own folder. In the user's, it only removes stale outputs."""
    env: Mapping[str, str]
    settings: str
    """Whatever else configures the build, as text."""

    @property
    def _stamp_file(self) -> Path:
        return self.path / "kernshard/stamp.json"

    def prepare(self) -> None:
        old = read_cached(self._stamp_file, _Stamp, _Stamp())
        ninja = self._ninja()
        new = self._stamp() if ninja else _Stamp()
        reusable = ninja is not None and old.compilers == new.compilers
        try:
            if ninja and old.compilers and not reusable:
                ninja.remove_outputs(r"\w+_COMPILER_")
            elif ninja:
                ninja.remove_stale_outputs(self.project)
                if old.environment != new.environment:
                    ninja.remove_outputs("CUSTOM_COMMAND")  # such a command may read any variable
        except subprocess.CalledProcessError:  # a configure that was cut short left no graph
            reusable = False
        if self.is_ours and reusable:
            self._forget_configuration(keep_compilers=old == new)
        elif self.is_ours:
            shutil.rmtree(self.path, ignore_errors=True)
        # If configuring is cut short, the compilers that it found must not be trusted.
        self._write(_Stamp(new.compilers, new.environment))
        start_watching(self.path)

    def configured(self) -> None:
        """Call this before anything compiles, so that a build that is killed keeps its objects."""
        self._write(self._stamp())

    def record(self) -> bool:
        """Call this however the build ended. True if configuring left an output stale."""
        if ninja := self._ninja():
            with suppress(subprocess.CalledProcessError):
                self.configured()
                had_leftovers = self.is_ours and ninja.remove_leftovers()
                return ninja.remove_stale_outputs(self.project) or had_leftovers
        return False

    def _write(self, stamp: _Stamp) -> None:
        write_if_changed(self._stamp_file, msgspec.json.encode(stamp))

    def _cache(self) -> str:
        file = self.path / "CMakeCache.txt"
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""

    def _ninja(self) -> NinjaFolder | None:
        """None unless the folder holds a plain Ninja build, which can list its inputs."""
        if not (self.path / "CMakeFiles/rules.ninja").exists() or any(
            self.path.glob("build-*.ninja")
        ):
            return None
        # The build's own Ninja, since another version would throw its log away.
        own = re.findall(r"^CMAKE_MAKE_PROGRAM:\w+=(.+)", self._cache(), re.M)
        programs = itertools.chain(own, (str(found.path) for found in get_ninja_programs()))
        program = next(filter(None, map(shutil.which, programs)), None)
        return NinjaFolder(self.path, program) if program else None

    def _stamp(self) -> _Stamp:
        found = (
            os.fsdecode(f.read_bytes()) for f in self.path.glob("CMakeFiles/*/CMake*Compiler.cmake")
        )
        named = re.findall(r'^set\(CMAKE_\w+_COMPILER "(.+)"\)', "".join(found), re.M)
        programs = [
            shutil.which(p, path=self.env.get("PATH")) for p in (*sorted(named), *_UNLISTED_TOOLS)
        ]
        variables = sorted(self.env.items())
        return _Stamp(
            _digest(
                [
                    *map(_identity, programs),
                    *(v for v in variables if _COMPILER_VARIABLES.fullmatch(v[0])),
                ]
            ),
            _digest([self.settings, *(v for v in variables if not _VOLATILE.fullmatch(v[0]))]),
            _digest(file.read_bytes() for file in self._cmake_files() if file.is_file()),
        )

    def _cmake_files(self) -> list[Path]:
        """The project's CMake files, from the file API's reply that scikit-build-core asks for."""
        replies = sorted(self.path.glob(".cmake/api/v1/reply/cmakeFiles-*.json"))
        listing = read_cached(replies[-1], _CMakeFiles, _CMakeFiles()) if replies else _CMakeFiles()
        source = Path(listing.paths.get("source", ""))
        return [
            source / i.path
            for i in listing.inputs
            if not i.is_generated and not i.is_cmake and not i.path.endswith((".toml", ".json"))
        ]

    def _forget_configuration(self, keep_compilers: bool) -> None:
        """Options and searches are decided anew. Finding the compilers is slow, so it may stay."""
        (self.path / ".skbuild-info.json").unlink(missing_ok=True)  # or it may clear the objects
        wanted = "_?CMAKE_(?!.*FLAGS|HAVE_)" if keep_compilers else "$"
        kept = "".join(
            entry[0] for entry in _CACHE_ENTRY.finditer(self._cache()) if re.match(wanted, entry[2])
        )
        write_if_changed(self.path / "CMakeCache.txt", os.fsencode(kept))


class _CMakeFile(msgspec.Struct, rename={"is_generated": "isGenerated", "is_cmake": "isCMake"}):
    path: str
    is_generated: bool = False
    is_cmake: bool = False


class _CMakeFiles(msgspec.Struct):
    paths: dict[str, str] = {}
    inputs: list[_CMakeFile] = []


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
