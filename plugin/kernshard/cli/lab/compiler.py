"""Runs trial compiles, under the gate."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from kernshard.cli.project import Project
from kernshard.core.arch import gencode_flags
from kernshard.core.errors import KernshardError
from kernshard.core.planned import LibraryPlan, library_plans
from kernshard.core.records import Job
from kernshard.driver.command import FLAG_VARIABLES, parse_command, spelled
from kernshard.driver.options import Role
from kernshard.gate import client
from kernshard.gate.session import Session, gated
from kernshard.shards.codegen.library import shard_text
from kernshard.shards.plan.model import Group, Shard

T = TypeVar("T")
TABLE = "kernshard_lab_trial"
"""The symbol that lists a trial's functions, in the order of its instantiations."""


@dataclass(frozen=True)
class Trial:
    """A finished compile. Its folder lasts only while it is being read."""

    group: Group
    folder: Path
    output: Path
    messages: str
    job: Job


@dataclass(frozen=True)
class Lab:
    project: Project
    """With its options as CMake has them."""
    session: Session
    scratch: Path
    commands: dict[str, tuple[Path, list[str]]]
    """For each family that CMake builds, a folder and a command that lacks files and gencodes.

    A file of a `sources` family may have flags of its own, so it has an entry too: `family: key`.
    """

    def run(
        self,
        purpose: str,
        groups: Sequence[Group],
        options: Sequence[str],
        read: Callable[[Trial], T],
    ) -> list[T]:
        """Compile each group as one file and `read` it. `{}` in an option is its folder."""
        pool = ThreadPoolExecutor(self.session.scheduler.jobs)
        try:
            results = []
            for result in pool.map(lambda group: self._one(group, options, read), groups):
                results.append(result)
                print(f"{purpose}: {len(results)} of {len(groups)}", file=sys.stderr)
            return results
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _one(self, group: Group, options: Sequence[str], read: Callable[[Trial], T]) -> T:
        family = group.family
        own = self.commands.get(f"{family.name}: {family.key_text(group.keys[0])}")
        cwd, command = own if own and family.sources else self.commands[family.name]
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            source = folder / ("trial.cu" if group.family.language == "cuda" else "trial.cpp")
            shard = Shard(group.family, group.images, group.instantiations, "trial", 0.0, None)
            source.write_text(shard_text("lab", shard))
            output = folder / "output"
            words = [
                sys.executable,
                "-I",
                "-S",
                client.__file__,
                "compile",
                source,
                output,
                folder.name,
            ]
            words += [*command, *gencode_flags(group.images), "-c", source, "-o", output]
            words += [option.replace("{}", name) for option in options]
            env = {k: v for k, v in os.environ.items() if k not in FLAG_VARIABLES}
            env |= self.session.env | {"CCACHE_DISABLE": "1"}
            done = subprocess.run(words, cwd=cwd, env=env, capture_output=True)  # type: ignore[arg-type]
            messages = os.fsdecode(done.stdout + done.stderr)
            if done.returncode:
                images = ", ".join(image.gencode for image in group.images)
                raise KernshardError(
                    f"{group.family.name} does not compile for {images}:\n{messages[:6000]}"
                )
            job = next(
                j for j in reversed(self.session.scheduler.records) if j.library == folder.name
            )
            return read(Trial(group, folder, output, messages, job))


def told_apart(shards: Sequence[Shard]) -> list[Shard]:
    """Trials in which each kernel is known to come from one instantiation.

    Only a dispatch table says which it is, so without one each is compiled alone.
    """
    return [
        replace(shard, name=f"{shard.name}.{index}", instantiations=members)
        for shard in shards
        for index, members in enumerate(
            zip(shard.instantiations) if shard.family.exports else [shard.instantiations]
        )
    ]


@contextmanager
def open_lab(project: Project) -> Iterator[Lab]:
    """Configure the project, to learn how CMake compiles each family."""
    if not project.spec.families:
        raise KernshardError(f"{project.spec.prefix}families: there is no family to look at")
    with tempfile.TemporaryDirectory(prefix="kernshard-lab-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        project.build(
            scratch, {}, {"CMAKE_EXPORT_COMPILE_COMMANDS": "ON"}, target="_kernshard_prerequisites"
        )
        plans = library_plans(scratch / "build")
        project = project.with_options({k: v for p in plans for k, v in p.options.items()})
        commands = _commands(scratch / "build", plans)
        with gated(
            project.spec, scratch, scratch / "history.json", None, keep_going=True, quiet=True
        ) as session:
            yield Lab(project, session, scratch, commands)


def _commands(build_dir: Path, plans: list[LibraryPlan]) -> dict[str, tuple[Path, list[str]]]:
    shards = {shard.name: shard for plan in plans for shard in plan.shards}
    commands: dict[str, tuple[Path, list[str]]] = {}
    for entry in json.loads((build_dir / "compile_commands.json").read_bytes()):
        if shard := shards.get(Path(entry["file"]).stem):
            cwd = Path(entry["directory"])
            command = parse_command(shlex.split(entry["command"]), cwd, os.environ)
            options = command.lacking(Role.ARCHITECTURE, Role.OUTPUT, Role.COMPILE, Role.SOURCE)
            words = [*command.launcher, command.program]
            words += spelled(option for option in options if option.name != "-g")
            for name in (shard.family, *(f"{shard.family}: {key}" for key in shard.key_texts)):
                commands.setdefault(name, (cwd, words))
    return commands
