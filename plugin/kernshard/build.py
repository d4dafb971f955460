"""The build backend: `scikit_build_core.build`, run in a kept folder and under the gate."""

import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scikit_build_core import build as _skbuild
from scikit_build_core.errors import ScikitBuildError

from kernshard.adapters.backend.cmake_args import ConfigSettings, State
from kernshard.adapters.backend.invocation import Invocation, environment, read_invocation
from kernshard.adapters.backend.requirements import extra_requirements
from kernshard.adapters.workspace import workspace_of
from kernshard.adapters.workspace.mirror import isolated_sites, mirror, mirrored_environment
from kernshard.core.errors import KernshardError, exit_on_error
from kernshard.spec.table import read_toml

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

_IN_MIRROR = "_KERNSHARD_IN_MIRROR"
# Without the current folder on the path, where the project could hide a build requirement.
_AGAIN = """
import sys
sys.path[:] = filter(None, sys.path)
import json, pathlib, kernshard.build
pathlib.Path(sys.argv[2]).write_text(kernshard.build._build(*json.loads(sys.argv[1])))
"""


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
    with _hook(config_settings, state) as call:
        workspace = workspace_of(call.spec)
        if os.environ.pop(_IN_MIRROR, None):  # the parent holds the lock
            return _build_here(call, wheel_directory, metadata)
        with workspace.locked() as lock:
            if not (sites := isolated_sites()):
                return _build_here(call, wheel_directory, metadata)
            folder = workspace.builds / "env"
            mirror(sites, folder)
            return _build_in_mirror(
                folder, lock, [state, wheel_directory, config_settings, metadata]
            )


def _build_here(call: Invocation, wheel_directory: str, metadata: str | None) -> str:
    from kernshard.adapters.backend.supervise import (
        supervise,  # the hooks that build nothing do without it
    )

    call.env.pop(_IN_MIRROR, None)
    hook = _skbuild.build_wheel if call.state == "wheel" else _skbuild.build_editable
    return supervise(
        call, Path(wheel_directory), lambda: hook(wheel_directory, call.config, metadata)
    )


def _build_in_mirror(folder: Path, lock: int, arguments: list[object]) -> str:
    with tempfile.NamedTemporaryFile("r") as answer:
        command = [
            str(folder / "bin/python"),
            "-s",
            "-c",
            _AGAIN,
            json.dumps(arguments),
            answer.name,
        ]
        env = mirrored_environment(os.environ, folder) | {_IN_MIRROR: "1"}
        with subprocess.Popen(command, env=env, pass_fds=[lock]) as process:
            watch = (process, os.getppid())
            threading.Thread(target=_end_with_frontend, args=watch, daemon=True).start()
            with suppress(KeyboardInterrupt):
                process.wait()
            process.terminate()
        if process.returncode < 0:
            raise KernshardError(f"the build was ended by signal {-process.returncode}")
        if process.returncode:
            raise SystemExit(process.returncode)
        return answer.read()


def _end_with_frontend(process: subprocess.Popen[bytes], frontend: int) -> None:
    """pip may be killed. The gate would notice, if pip were its parent."""
    while process.returncode is None and os.getppid() == frontend:
        time.sleep(0.1)
    process.terminate()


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
