"""The build backend: `scikit_build_core.build`, with its commands under the gate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scikit_build_core import build as _skbuild
from scikit_build_core.errors import ScikitBuildError

from kernshard.adapters.backend.cmake_args import State
from kernshard.adapters.backend.invocation import Invocation, environment, read_invocation
from kernshard.adapters.backend.requirements import extra_requirements
from kernshard.core.errors import KernshardError, exit_on_error
from kernshard.spec.settings import ConfigSettings
from kernshard.spec.table import read_toml

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]


@contextmanager
def _hook(config_settings: ConfigSettings | None, state: State) -> Iterator[Invocation]:
    with exit_on_error():
        invocation = read_invocation(Path(), config_settings or {}, os.environ, state)
        if "project" not in read_toml(Path("pyproject.toml")):
            raise KernshardError(
                "pyproject.toml: there is no [project] table\n  Add one, with a name and a version."
            )
        try:
            with environment(invocation.env):
                yield invocation
        except ScikitBuildError as error:  # such as a missing CMake
            raise KernshardError(f"scikit-build-core: {error}") from None


def _build(
    state: State, wheel_directory: str, config_settings: ConfigSettings | None, metadata: str | None
) -> str:
    from kernshard.adapters.backend.supervise import supervise  # the other hooks do without it

    hook = _skbuild.build_wheel if state == "wheel" else _skbuild.build_editable
    with _hook(config_settings, state) as call:
        return supervise(
            call, Path(wheel_directory), lambda config: hook(wheel_directory, config, metadata)
        )


def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    return _build("wheel", wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    return _build("editable", wheel_directory, config_settings, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: ConfigSettings | None = None) -> str:
    with _hook(config_settings, "sdist") as call:
        return _skbuild.build_sdist(sdist_directory, call.config)


def get_requires_for_build_wheel(config_settings: ConfigSettings | None = None) -> list[str]:
    with _hook(config_settings, "wheel") as call:
        return _skbuild.get_requires_for_build_wheel(call.config) + extra_requirements(call)


def get_requires_for_build_editable(config_settings: ConfigSettings | None = None) -> list[str]:
    with _hook(config_settings, "editable") as call:
        return _skbuild.get_requires_for_build_editable(call.config) + extra_requirements(call)


def get_requires_for_build_sdist(config_settings: ConfigSettings | None = None) -> list[str]:
    with _hook(config_settings, "sdist") as call:
        return _skbuild.get_requires_for_build_sdist(call.config)


# scikit-build-core leaves these two out for projects whose metadata depends on the build.
if hasattr(_skbuild, "prepare_metadata_for_build_wheel"):

    def prepare_metadata_for_build_wheel(
        metadata_directory: str, config_settings: ConfigSettings | None = None
    ) -> str:
        with _hook(config_settings, "wheel") as call:
            return _skbuild.prepare_metadata_for_build_wheel(metadata_directory, call.config)

    def prepare_metadata_for_build_editable(
        metadata_directory: str, config_settings: ConfigSettings | None = None
    ) -> str:
        with _hook(config_settings, "editable") as call:
            return _skbuild.prepare_metadata_for_build_editable(metadata_directory, call.config)

    __all__ += ["prepare_metadata_for_build_editable", "prepare_metadata_for_build_wheel"]
