"""A project, as the commands see it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernshard.adapters.backend.cmake_args import with_arguments
from kernshard.adapters.backend.invocation import Invocation, read_invocation
from kernshard.adapters.cmake.configure import plan_project
from kernshard.core.arch import Target, format_targets
from kernshard.core.errors import KernshardError
from kernshard.core.resources import cmake_folder
from kernshard.driver.toolchain.nvcc import Nvcc, find_nvcc, inspect_nvcc
from kernshard.shards.plan import Plan
from kernshard.shards.plan.layouts import OURS, Layout
from kernshard.shards.targets import Request, resolve_targets
from kernshard.spec import Spec, read_spec
from kernshard.spec.settings import MAX_JOBS
from kernshard.spec.table import read_toml

_BACKENDS = {"kernshard.build", "scikit_build_core.build"}
_BUILD = "import sys, kernshard.build; kernshard.build.build_wheel(sys.argv[1])"


@dataclass(frozen=True)
class Project:
    invocation: Invocation
    nvcc: Nvcc | None
    targets: tuple[Target, ...]
    given_defines: dict[str, str]

    @property
    def spec(self) -> Spec:
        return self.invocation.spec

    @property
    def folder(self) -> Path:
        return self.spec.file.parent

    def plan(self, jobs: int | None = None, layout: Layout = OURS) -> Plan:
        return plan_project(self.spec, self.targets, self.nvcc, layout, jobs)

    def with_options(self, values: Mapping[str, str]) -> "Project":
        spec = read_spec(self.spec.file, self.invocation.env, values)
        return replace(self, invocation=replace(self.invocation, spec=spec))

    def build(
        self,
        scratch: Path,
        env: Mapping[str, str],
        defines: Mapping[str, str] | None = None,
        target: str | None = None,
    ) -> None:
        """Build from nothing in `scratch`, with the build requirements of this environment."""
        values = self.given_defines | dict(defines or {})
        if self.targets:
            values["CMAKE_CUDA_ARCHITECTURES"] = format_targets(self.targets)
        arguments = [f"-D{name}={value}" for name, value in values.items()]
        cold = {"KERNSHARD_REPORT_DIR": str(scratch / "report"), "KERNSHARD_STORE": "0"}
        env = {**self.invocation.env, **cold, **env}
        build_dir = str(scratch / "build")
        if self._uses_scikit_build():
            env["CMAKE_ARGS"] = with_arguments(env, arguments)
            env["SKBUILD_BUILD_DIR"] = build_dir
            if target:
                env |= {"SKBUILD_BUILD_TARGETS": target, "SKBUILD_INSTALL_COMPONENTS": "_none"}
            self._run([sys.executable, "-c", _BUILD, str(scratch / "dist")], env)
            return

        if shutil.which("ninja"):
            env.setdefault("CMAKE_GENERATOR", "Ninja")
        if self.nvcc:
            env.setdefault("CUDACXX", str(self.nvcc.path))
        ours = [f"-DKernshard_ROOT={cmake_folder()}", "-DCMAKE_BUILD_TYPE=Release"]
        self._run(["cmake", "-B", build_dir, *ours, *arguments, "-DKERNSHARD_GATE=ON"], env)
        jobs = env.get("KERNSHARD_JOBS") or str(self.spec.settings.job_count)
        self._run(["cmake", "--build", build_dir, "-j", jobs, "--target", target or "all"], env)

    def _uses_scikit_build(self) -> bool:
        if self.invocation.skbuild is None:
            return False
        pyproject = read_toml(self.folder / "pyproject.toml")
        backend = pyproject.get("build-system", {}).get("build-backend", "")
        return backend in _BACKENDS or "scikit-build" in pyproject.get("tool", {})

    def _run(self, command: list[str], env: Mapping[str, str]) -> None:
        done = subprocess.run(
            command, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if done.returncode:
            raise KernshardError(
                f"the build failed:\n{os.fsdecode(done.stdout[-6000:])}\n"
                "  This command builds the spec's folder, without isolation: install what the "
                "build requires first,\n  and give CMake's variables with -D."
            )


def open_project(
    path: Path, archs: str | None, jobs: str | None, defines: Sequence[str], env: Mapping[str, str]
) -> Project:
    """All but `env` come from the command line, and override every other source."""
    if malformed := [define for define in defines if "=" not in define]:
        raise KernshardError(f"-D {malformed[0]}: write it as NAME=VALUE")
    if jobs and not (jobs.strip().isdecimal() and 0 < float(jobs) <= MAX_JOBS):
        raise KernshardError(f"--jobs: {jobs!r} is not a number from 1 to {MAX_JOBS:,}")
    pairs = (define.split("=", 1) for define in defines)
    given = {name.partition(":")[0].strip(): value for name, value in pairs}
    invocation = read_invocation(
        path, {"kernshard.jobs": jobs} if jobs else {}, env, "wheel", given
    )
    if not invocation.spec.uses_cuda:
        return Project(invocation, None, (), given)
    found = find_nvcc(invocation.env, invocation.defines)
    nvcc = inspect_nvcc(found) if found else None
    request = Request(archs, "--archs") if archs else invocation.request
    return Project(invocation, nvcc, resolve_targets(request, nvcc), given)
