"""Works out, before CMake starts, what a build of a Python project will use."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scikit_build_core.settings.skbuild_model import ScikitBuildSettings

from kernshard.adapters.backend.cmake_args import (
    State,
    cmake_defines,
    cmake_environment,
    skbuild_settings,
    with_whole_target_lists,
)
from kernshard.core.errors import KernshardError
from kernshard.driver.toolchain.sccache import cluster_cores, find_sccache
from kernshard.shards.targets import Request, requested_targets
from kernshard.spec import Spec, find_spec, read_spec
from kernshard.spec.settings import MAX_JOBS, ConfigSettings, split_config


@dataclass(frozen=True)
class Invocation:
    spec: Spec
    config: ConfigSettings
    """The config settings that are meant for scikit-build-core."""
    env: dict[str, str]
    """The environment, with `-C kernshard.NAME` in it as KERNSHARD_NAME."""
    state: State
    skbuild: ScikitBuildSettings | None
    """None for a project without Python packaging."""
    defines: dict[str, str]
    """What CMake gets with -D."""

    @property
    def request(self) -> Request | None:
        define = self.defines.get("CMAKE_CUDA_ARCHITECTURES", "")
        torch = self.defines.get("TORCH_CUDA_ARCH_LIST", "")
        return requested_targets(self.spec, self.env, define, torch)


def read_invocation(
    project: Path,
    given: ConfigSettings,
    environment: Mapping[str, str],
    state: State,
    more_defines: Mapping[str, str] | None = None,
) -> Invocation:
    if sys.platform != "linux":
        raise KernshardError(f"Kernshard runs on Linux only, and this is {sys.platform}")
    env = dict(environment)
    for name in env.keys() & {"SKBUILD_CMAKE_ARGS", "SKBUILD_CMAKE_DEFINE"}:
        env[name] = with_whole_target_lists(env[name])
    variables, others = split_config(given)
    env |= variables
    config: ConfigSettings = {
        key: with_whole_target_lists(value) if isinstance(value, str) else value
        for key, value in others.items()
    }

    file = find_spec(project)
    defines = dict(more_defines or {})
    pyproject = file.with_name("pyproject.toml")
    if not pyproject.is_file():
        return Invocation(read_spec(file, env, defines), config, env, state, None, defines)
    settings = skbuild_settings(pyproject, config, env, state)
    env = cmake_environment(settings, env)
    defines = cmake_defines(settings, env) | defines
    spec = read_spec(file, env, defines)
    if spec.settings.jobs is None and (cores := _cluster_cores(defines, env)):
        env["KERNSHARD_JOBS"] = str(min(cores, MAX_JOBS))
        spec = read_spec(file, env, defines)
    return Invocation(spec, config, env, state, settings, defines)


def _cluster_cores(defines: Mapping[str, str], env: Mapping[str, str]) -> int:
    names = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("CUDA", "CXX")]
    sccache = find_sccache(
        w for name in names for w in defines.get(name, env.get(name, "")).split(";")
    )
    return cluster_cores(sccache, env) if sccache else 0


@contextmanager
def environment(env: Mapping[str, str]) -> Iterator[None]:
    """Put `env` into effect, since scikit-build-core reads the process's own."""
    before = dict(os.environ)
    os.environ.update(env)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
