"""A project, as the commands see it."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernshard.arch import Target, format_targets
from kernshard.configure import plan_project
from kernshard.errors import KernshardError
from kernshard.invocation import Invocation, read_invocation
from kernshard.plan import Plan
from kernshard.spec import Spec
from kernshard.targets import Request, resolve_targets
from kernshard.toolchain.nvcc import Nvcc, find_nvcc, inspect_nvcc

_BUILD = "import sys, kernshard.build; kernshard.build.build_wheel(sys.argv[1])"


@dataclass(frozen=True)
class Project:
    invocation: Invocation
    nvcc: Nvcc | None
    targets: tuple[Target, ...]

    @property
    def spec(self) -> Spec:
        return self.invocation.spec

    @property
    def folder(self) -> Path:
        return self.spec.file.parent

    def plan(self) -> Plan:
        return plan_project(self.spec, self.targets, self.nvcc)

    def run_backend(
        self, scratch: Path, env: Mapping[str, str], defines: Sequence[str] = ()
    ) -> None:
        """Build from nothing in `scratch`, with the build requirements of this environment."""
        if self.invocation.skbuild is None:
            raise KernshardError(f"{self.folder}: this command needs a pyproject.toml")
        if self.targets:
            defines = [*defines, f"-DCMAKE_CUDA_ARCHITECTURES={format_targets(self.targets)}"]
        settings = {
            "CMAKE_ARGS": f"{self.invocation.env.get('CMAKE_ARGS', '')} {shlex.join(defines)}",
            "KERNSHARD_REPORT_DIR": str(scratch / "report"),
            "SKBUILD_BUILD_DIR": str(scratch / "build"),
        }
        done = subprocess.run(
            [sys.executable, "-c", _BUILD, scratch / "dist"],
            cwd=self.folder,
            env={**self.invocation.env, **settings, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if done.returncode:
            raise KernshardError(
                f"the build failed:\n{os.fsdecode(done.stdout[-6000:])}\n"
                "  This command builds without isolation: install build-system.requires first."
            )


def open_project(
    path: Path, archs: str | None, jobs: str | None, env: Mapping[str, str]
) -> Project:
    """`archs` and `jobs` come from the command line, and override every other source."""
    invocation = read_invocation(path, {"kernshard.jobs": jobs} if jobs else {}, env, "wheel")
    if not invocation.spec.uses_cuda:
        return Project(invocation, None, ())
    found = find_nvcc(invocation.env, invocation.defines)
    nvcc = inspect_nvcc(found) if found else None
    request = Request(archs, "--archs") if archs else invocation.request
    return Project(invocation, nvcc, resolve_targets(request, nvcc))
