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
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from kernshard.arch import gencode_flags
from kernshard.codegen.library import shard_text
from kernshard.errors import KernshardError
from kernshard.flags import with_options_files_read, without_architectures
from kernshard.gate.session import Session, gated, library_plans
from kernshard.launcher import client
from kernshard.plan.model import Group, Shard
from kernshard.project import Project
from kernshard.records import Job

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
    session: Session
    scratch: Path
    commands: dict[str, tuple[Path, list[str]]]
    """For each family that CMake builds, a folder and a command that lacks files and gencodes."""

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
        cwd, command = self.commands[group.family.name]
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
            env = {
                k: v for k, v in os.environ.items() if not k.startswith("NVCC_") or "FLAGS" not in k
            }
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


@contextmanager
def open_lab(project: Project) -> Iterator[Lab]:
    """Configure the project, to learn how CMake compiles each family."""
    if not project.spec.families:
        raise KernshardError(f"{project.spec.prefix}families: there is no family to look at")
    with tempfile.TemporaryDirectory(prefix="kernshard-lab-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        nothing = {
            "SKBUILD_BUILD_TARGETS": "_kernshard_prerequisites",
            "SKBUILD_INSTALL_COMPONENTS": "_none",
        }
        project.run_backend(scratch, nothing, ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"])
        commands = _commands(scratch / "build")
        with gated(
            project.spec, scratch, scratch / "history.json", {}, keep_going=True, quiet=True
        ) as session:
            yield Lab(session, scratch, commands)


def _commands(build_dir: Path) -> dict[str, tuple[Path, list[str]]]:
    families = {
        shard.name: shard.family for plan in library_plans(build_dir) for shard in plan.shards
    }
    before, after = (
        shlex.split(os.environ.get(f"NVCC_{end}_FLAGS", "")) for end in ("PREPEND", "APPEND")
    )
    commands = {}
    for entry in json.loads((build_dir / "compile_commands.json").read_bytes()):
        family = families.get(Path(entry["file"]).stem)
        if family and family not in commands:
            cwd = Path(entry["directory"])
            program, *words = shlex.split(entry["command"])
            if entry["file"].endswith(".cu"):
                words = without_architectures(
                    with_options_files_read([*before, *words, *after], cwd)
                )
            for option in ("-o", "-c"):
                del words[words.index(option) : words.index(option) + 2]
            commands[family] = (cwd, [program, *(word for word in words if word != "-g")])
    return commands
