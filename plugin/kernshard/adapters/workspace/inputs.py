"""Finds the outputs whose inputs changed in ways that Ninja does not notice.

Ninja compares modification times. It misses a file whose content changed while its time went
back, a new header that hides one further along the include path or that `__has_include` asked for,
and an output that was left half written by a command which had once succeeded.
"""

import math
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kernshard.core.files import content_digest, read_cached, write_whole

_STATE_FILE = "kernshard/inputs.json"
_LOG_ENTRY = re.compile(r"^\d+\t\d+\t(\d+)\t(.+)\t\w+$", re.M)  # start, end, time, output, command
_PROBE = re.compile(rb'__has_include(?:_next)?\s*\(\s*[<"](?:[^>"\n]*/)?([\w.+-]+)[>"]')
_NOT_BUILT = ("phony", "RERUN_CMAKE", "VERIFY_GLOBS")


class _State(msgspec.Struct):
    files: dict[str, tuple[str, str]] = {}
    """A signature that is quick to take, and the digest of the content."""
    namesakes: list[str] = []
    """The files of the project, or written by CMake, that are named like a header."""
    probes: dict[str, list[str]] = {}
    """The names that a file asks `__has_include` about."""


def start_watching(folder: Path) -> None:
    """Marks the time from which a change to a file that has not been seen yet is suspect."""
    if not (folder / _STATE_FILE).exists():
        write_whole(folder / _STATE_FILE, b"{}")


def _probed_names(file: Path) -> list[str]:
    return sorted({name.decode() for name in _PROBE.findall(file.read_bytes())})


@dataclass(frozen=True)
class NinjaFolder:
    folder: Path
    ninja: str

    def remove_stale_outputs(self, own_files: Iterable[Path]) -> bool:
        """Call this before and after a build: it also records the inputs as they are now.

        A new one among `own_files` may be included from now on. Returns whether an input inside
        the build folder made anything stale.
        """
        state, last_call = self._state()
        users, rules = self._header_users(), self._rules()
        declared = {*self._tool("targets", "rule"), *(n for n, r in rules.items() if r == "phony")}

        files, probes = {}, {}
        changed: dict[str, float] = {}  # outputs from before this time are stale
        for name in users.keys() | declared:
            path = self.folder / name
            if rules.get(name, "phony") != "phony" or not path.is_file():
                continue
            stat, known = path.stat(), state.files.get(name)
            signature = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            if known and known[0] == signature:
                files[name], asked = known, state.probes.get(name)
            else:
                files[name] = signature, content_digest(path)
                asked = _probed_names(path) if name in users else None
            if asked:
                probes[name] = asked
            if known[1] != files[name][1] if known else stat.st_ctime_ns >= last_call:
                # CMake writes before the compiles. A person may save in the middle of one.
                changed[name] = max(stat.st_ctime_ns, last_call) if self._holds(name) else math.inf

        by_name = defaultdict(list)
        for name in users:
            for header in (name.rpartition("/")[2], *probes.get(name, ())):
                by_name[header].append(name)
        namesakes = sorted(str(f) for f in own_files if f.name in by_name and os.path.lexists(f))
        for new in set(namesakes) - set(state.namesakes):
            for name in by_name[new.rpartition("/")[2]]:
                changed[name] = max(changed.get(name, 0), Path(new).lstat().st_ctime_ns)

        direct = self._direct_users(changed.keys() & declared)
        causes = [
            name
            for name, time in changed.items()
            for output in {*users.get(name, ()), *direct.get(name, ())}
            if rules.get(output) != "RERUN_CMAKE" and self._remove(output, time)
        ]
        state = _State(files, namesakes, probes)
        write_whole(self.folder / _STATE_FILE, msgspec.json.encode(state))
        return any(map(self._holds, causes))

    def remove_outputs(self, rule: str) -> None:
        """Of the rules that the regular expression `rule` matches."""
        for output, name in self._rules().items():
            if re.match(rule, name):
                self._remove(output, math.inf)

    def remove_unfinished_outputs(self) -> None:
        """Those written since `remove_stale_outputs` was called, by no command that succeeded."""
        _, last_call = self._state()
        log = self.folder / ".ninja_log"
        text = os.fsdecode(log.read_bytes()) if log.exists() else ""
        finished = {output: int(time) for time, output in _LOG_ENTRY.findall(text)}
        for output, rule in self._rules().items():
            if rule not in _NOT_BUILT and finished.get(output, -1) < last_call:
                self._remove(output, math.inf, newer_than=last_call)

    def cmake_outputs(self) -> list[str]:
        """The files whose times tell Ninja whether to run CMake again."""
        return [output for output, rule in self._rules().items() if rule == "RERUN_CMAKE"]

    def take_as_fresh(self, outputs: list[str]) -> None:
        """Put their present times into Ninja's log."""
        self._tool("restat", *outputs)

    def remove_leftovers(self) -> bool:
        """Remove the outputs of rules that are gone. True if the build may have picked one up."""
        lines = self._tool("cleandead", options=["-n", "-v"])
        dead = [line.removeprefix("Remove ") for line in lines if line.startswith("Remove ")]
        removed = [name for name in dead if self._remove(name, math.inf)]
        return any(not name.endswith(".o") for name in removed)

    def _state(self) -> tuple[_State, int]:
        """And when it was recorded. Without it, every file is taken to have changed."""
        file, lost = self.folder / _STATE_FILE, _State()
        state = read_cached(file, _State, lost)
        return state, 0 if state is lost else file.stat().st_ctime_ns

    def _rules(self) -> dict[str, str]:
        """The name of each output's rule."""
        return dict(line.rpartition(": ")[::2] for line in self._tool("targets", "all"))

    def _tool(self, *arguments: str, options: Iterable[str] = ()) -> list[str]:
        command = [self.ninja, *options, "-t", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        return os.fsdecode(done.stdout).splitlines()

    def _holds(self, name: str) -> bool:
        return (self.folder / name).resolve().is_relative_to(self.folder.resolve())

    def _remove(self, output: str, older_than: float, newer_than: float = -math.inf) -> bool:
        """Only what is in the build folder is Kernshard's to delete."""
        path = self.folder / output
        if (
            path.is_file()
            and newer_than < path.stat().st_mtime_ns < older_than
            and self._holds(output)
        ):
            path.unlink()
            return True
        return False

    def _header_users(self) -> dict[str, list[str]]:
        users, output = defaultdict(list), ""
        for line in self._tool("deps"):
            if line.startswith("    "):
                users[line[4:]].append(output)
            else:
                output = line.rpartition(": #deps")[0]
        return users

    def _direct_users(self, names: set[str]) -> dict[str, list[str]]:
        users, name, listing = defaultdict(list), "", False
        for line in self._tool("query", *sorted(names)) if names else ():
            if not line.startswith(" "):
                name = line.removesuffix(":")
            elif not line.startswith("    "):
                listing = line == "  outputs:"
            elif listing:
                users[name].append(line[4:])
        return users
