"""What a command of the build is."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kernshard.core.planned import PlannedShard, read_library_plan
from kernshard.driver.command import Command, parse_command
from kernshard.driver.digests import Digests, digest_of
from kernshard.driver.options import Role
from kernshard.driver.shard.launcher import Launcher, split_launcher
from kernshard.gate.intercepted import kind_of, main_source

Kind = Literal["compile", "link", "custom"]
_UNPACKED_BY_PIP = re.compile(r".*/pip-(?:req-build-\w+|(?:install|wheel)-\w+/[^/]+)/")
_SAY_NOTHING_OF_THE_CODE = (Role.SOURCE, Role.OUTPUT, Role.PATH, Role.DEPFILE, Role.THREADS)


@dataclass(frozen=True)
class Work:
    kind: Kind
    source: str
    """The same in every build: relative to the project, the build folder or site-packages."""
    library: str
    output: Path
    folder: Path
    env: Mapping[str, str]
    command: Command
    launcher: Launcher | None
    shard: PlannedShard | None
    options: str
    """A digest of those that shape the code, and are the same in every checkout."""
    content: str
    """A digest of those options and of the source file, without its headers."""
    leads: bool = False
    """Whether it starts before its turn, unless its length is known."""
    place: int | None = None
    """Among the shards of its library, if the plan knows better than the build tool."""

    @property
    def name(self) -> str:
        return f"{self.library}:{self.source}"

    @property
    def is_cuda(self) -> bool:
        return self.kind == "compile" and self.command.is_cuda

    @property
    def repeatable(self) -> bool:
        """An archiver would append its members twice."""
        return self.kind == "compile" or (self.kind == "link" and bool(self.command.output))


class Describer:
    """Turns requests into `Work`, and keeps the plans of the libraries that it has met."""

    def __init__(self, project: Path, build_dir: Path, digests: Digests) -> None:
        self._roots = [(str(build_dir), "<build>"), (str(project), "")]
        self._digests = digests
        self._leading: set[Path] = set()
        self._places: dict[Path, int] = {}
        self._shards: dict[Path, dict[str, PlannedShard]] = {}

    def describe(
        self,
        kind: Kind | Literal["any"],
        source: str,
        output: str,
        library: str,
        cwd: str,
        words: Sequence[str],
        variables: Mapping[bytes, bytes],
    ) -> Work | None:
        """None for an intercepted call that is no work of the build's."""
        if kind == "custom":  # its output may be missing, so a dot follows it
            source, library, words = source.removesuffix(".") or "a custom command", "", [":"]
        env = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
        launcher, words = split_launcher(words) if kind == "compile" else (None, words)
        command = parse_command(words, Path(cwd), env)
        if kind == "any":
            if not (found := kind_of(command, Path(cwd))):
                return None
            kind, output = found, command.written_files[0]
            source = main_source(command) if kind == "compile" else output
        file, is_compile = Path(os.path.normpath(Path(cwd, source))), kind == "compile"
        shard = self._shards_beside(file).get(file.stem) if is_compile else None
        options = self._options(command) if is_compile else ""
        return Work(
            kind,
            self._name(file),
            library,
            Path(cwd, output),
            Path(cwd),
            env,
            command,
            launcher,
            shard,
            options,
            digest_of(
                options,
                self._digests.sources_as_last_seen(Path(cwd), [source]) if is_compile else source,
            )[:20],
            leads=bool(shard) and file.with_suffix("") in self._leading,
            place=self._places.get(file.with_suffix("")) if shard else None,
        )

    def _options(self, command: Command) -> str:
        text = "\0".join(o.name + o.value for o in command.lacking(*_SAY_NOTHING_OF_THE_CODE))
        for root, short in self._roots:
            text = text.replace(root, short)
        return digest_of(text)

    def _name(self, file: Path) -> str:
        text = os.fsencode(file).decode(errors="replace")
        for packages in ("/site-packages/", "/dist-packages/"):
            if packages in text:
                return "<site-packages>/" + text.rpartition(packages)[2]
        if unpacked := _UNPACKED_BY_PIP.match(text):
            return text[unpacked.end() :]
        for root, short in self._roots:
            if text.startswith(f"{root}/"):
                return (short + text.removeprefix(root)).removeprefix("/")
        return text

    def _shards_beside(self, file: Path) -> dict[str, PlannedShard]:
        folder = file.parent.parent
        if folder.parent.name == "kernshard" and folder not in self._shards:
            plan = read_library_plan(folder)
            self._shards[folder] = {shard.name: shard for shard in plan.shards}
            self._leading |= {file.with_name(name) for name in plan.leading()}
            self._places |= {file.with_name(name): n for name, n in plan.places().items()}
        return self._shards.get(folder, {})
