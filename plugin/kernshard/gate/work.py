"""What a command of the build is, from its words."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from kernshard.core.planned import PlannedShard, read_library_plan
from kernshard.driver.flags import FIRST_OPTION, asked_threads, with_environment_flags

Kind = Literal["compile", "link", "custom"]
_SERVER_BACKED = {"sccache", "distcc", "icecc"}


@dataclass(frozen=True)
class Work:
    kind: Kind
    source: str
    """The same in every build: relative to the project, the build folder or site-packages."""
    library: str
    output: Path
    folder: Path
    command: Sequence[str]
    shard: PlannedShard | None
    threads: int
    most_threads: int
    """How many threads it could use, if their number is the gate's to choose. Else 0."""
    measurable: bool
    """False if a server does the work, out of the launcher's sight."""
    leads: bool = False
    """Whether it starts before its turn, unless its length is known."""

    @property
    def identity(self) -> str:
        return f"{self.library}:{self.source}"

    @cached_property
    def is_cuda(self) -> bool:
        return FIRST_OPTION in self.command and self.kind == "compile"

    @property
    def repeatable(self) -> bool:
        """An archiver would append its members twice."""
        return self.kind == "compile" or (self.kind == "link" and "-o" in self.command)


class Describer:
    """Turns requests into `Work`, and keeps the plans of the libraries that it has met."""

    def __init__(self, project: Path, build_dir: Path, cores: int, env: Mapping[str, str]) -> None:
        self._roots = [(f"{build_dir}/", "<build>/"), (f"{project}/", "")]
        self._cores = cores
        self._env = env
        self._leading: set[Path] = set()
        self._shards: dict[Path, dict[str, PlannedShard]] = {}

    def describe(
        self, kind: Kind, source: str, output: str, library: str, cwd: str, command: list[str]
    ) -> Work:
        if kind == "custom":  # its output may be missing, so a dot follows it
            source, library = source.removesuffix(".") or "a custom command", ""
        file = Path(os.path.normpath(Path(cwd, source)))
        shard = self._shards_beside(file).get(file.stem) if kind == "compile" else None
        threads, most = 1, 0
        if FIRST_OPTION in command:
            if asked := self._threads(with_environment_flags(command, self._env), shard):
                threads = asked
            elif shard:
                threads, most = shard.threads, len(shard.gencodes)
        measurable = not any(word.rpartition("/")[2] in _SERVER_BACKED for word in command[:16])
        leads = file.with_suffix("") in self._leading if shard else False
        places = (self._name(file), library, Path(cwd, output), Path(cwd))
        return Work(kind, *places, command, shard, threads, most, measurable, leads)

    def _name(self, file: Path) -> str:
        text = os.fsencode(file).decode(errors="replace")
        if "/site-packages/" in text:
            return "<site-packages>/" + text.rpartition("/site-packages/")[2]
        for root, short in self._roots:
            if text.startswith(root):
                return short + text.removeprefix(root)
        return text

    def _shards_beside(self, file: Path) -> dict[str, PlannedShard]:
        folder = file.parent.parent
        if folder.parent.name == "kernshard" and folder not in self._shards:
            plan = read_library_plan(folder)
            self._shards[folder] = {shard.name: shard for shard in plan.shards}
            self._leading |= {file.with_name(name) for name in plan.leading()}
        return self._shards.get(folder, {})

    def _threads(self, command: list[str], shard: PlannedShard | None) -> int | None:
        """What `--threads` asks for. nvcc has work for one thread an architecture at most."""
        asked = asked_threads(command)
        if asked is None:
            return None
        gencodes = shard.gencodes if shard else re.findall(r"code=\S+", " ".join(command))
        archs = {n for g in gencodes for n in re.findall(r"\d+", g.partition("code=")[2])}
        return min(asked or self._cores, len(archs) or self._cores)
