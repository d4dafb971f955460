"""Prepares a used build folder, so that building in it gives what a clean one would."""

import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace
from scikit_build_core.program_search import get_ninja_programs

from kernshard.adapters.workspace.aside import Aside
from kernshard.adapters.workspace.inputs import NinjaFolder, start_watching
from kernshard.adapters.workspace.stamp import Stamp, take_stamp
from kernshard.adapters.workspace.strays import MARK, end_strays
from kernshard.core.files import read_cached, write_if_changed
from kernshard.core.walk import project_files

_CACHE_ENTRY = re.compile(r"^((?://.*\n)*)([\w.-]+):\w+=(.*)\n", re.M)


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

    @property
    def _mark_file(self) -> Path:
        """Exists while a build runs, and after one that was killed."""
        return self.path / "kernshard/running.json"

    @property
    def _aside(self) -> Aside:
        return Aside(self.path)

    def run(self, build: Callable[[], str]) -> str:
        """Call `build`, which configures, calls `configured` and builds. Return what it returns."""
        self._prepare()
        for _ in range(2):
            try:
                result = build()
            except BaseException:
                self._record_failure()
                raise
            if not self._record_success():
                break
        self._mark_file.unlink(missing_ok=True)
        return result

    def configured(self) -> None:
        """Call this when CMake has run, before the build tool starts."""
        if self._aside.is_waiting():
            with suppress(subprocess.CalledProcessError):  # the build meets that graph, and says so
                self._bring_back()
        self._write(self._stamp([]))  # so that a build that is killed keeps its objects

    def _bring_back(self) -> None:
        ninja, before = self._ninja(), self._aside.written()
        own = ninja.cmake_outputs() if ninja else []
        lost_work = self._aside.bring_back({(self.path / name).resolve() for name in own})
        if ninja is None or not before:
            return
        if lost_work:
            ninja.remove_outputs("CUSTOM_COMMAND")
        if self._aside.written() - before:
            ninja.remove_stale_outputs(self._own_files())
        if own:
            ninja.take_as_fresh(own)

    def _own_files(self) -> Iterator[Path]:
        return itertools.chain(project_files(self.project), self._aside.written())

    def _prepare(self) -> None:
        was_killed = self._mark_file.exists()
        if was_killed:
            end_strays(read_cached(self._mark_file, str, ""))
        self._aside.undo()
        old = read_cached(self._stamp_file, Stamp, Stamp())
        ninja = self._ninja()
        new = self._stamp(old.programs) if ninja else Stamp()
        reusable = ninja is not None and old.compilers == new.compilers
        try:
            if ninja and (was_killed or self.is_ours):
                ninja.remove_unfinished_outputs()
            if ninja and self._stamp_file.exists() and not reusable:
                ninja.remove_outputs(r"\w+_COMPILER_")
            elif ninja:
                ninja.remove_stale_outputs(self._own_files())
                if old.environment != new.environment:
                    ninja.remove_outputs("CUSTOM_COMMAND")  # such a command may read any variable
        except subprocess.CalledProcessError:  # a configure that was cut short left no graph
            reusable = False
        if self.is_ours and reusable and self._aside.knows_folder():
            self._forget_configuration(keep_compilers=old == new)
        elif self.is_ours:
            shutil.rmtree(self.path, ignore_errors=True)
        # If configuring is cut short, the compilers that it found must not be trusted.
        self._write(replace(new, cmake_files=""))
        write_if_changed(self._mark_file, msgspec.json.encode(self.env[MARK]))
        start_watching(self.path)
        if self.is_ours:
            self._aside.set_aside()

    def _record_success(self) -> bool:
        """True if configuring left an output stale."""
        if ninja := self._ninja():
            with suppress(subprocess.CalledProcessError):
                had_leftovers = self.is_ours and ninja.remove_leftovers()
                return ninja.remove_stale_outputs(self._own_files()) or had_leftovers
        return False

    def _record_failure(self) -> None:
        end_strays(self.env[MARK])
        # What cannot be done now is done when the next build finds the mark.
        with suppress(subprocess.CalledProcessError, OSError):
            self._aside.undo()
            if ninja := self._ninja():
                ninja.remove_unfinished_outputs()
                ninja.remove_stale_outputs(self._own_files())
            self._mark_file.unlink()

    def _stamp(self, programs: list[str]) -> Stamp:
        return take_stamp(self.path, self.env, self.settings, programs)

    def _write(self, stamp: Stamp) -> None:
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

    def _forget_configuration(self, keep_compilers: bool) -> None:
        """Options and searches are decided anew. Finding the compilers is slow, so it may stay."""
        (self.path / ".skbuild-info.json").unlink(missing_ok=True)  # or it may clear the objects
        wanted = "_?CMAKE_(?!.*FLAGS|HAVE_)" if keep_compilers else "$"
        kept = "".join(
            entry[0] for entry in _CACHE_ENTRY.finditer(self._cache()) if re.match(wanted, entry[2])
        )
        write_if_changed(self.path / "CMakeCache.txt", os.fsencode(kept))
