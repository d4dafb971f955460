"""What scikit-build-core will make of its settings: CMake's defines, generator and folder."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name
from scikit_build_core.builder.builder import set_environment_from_settings
from scikit_build_core.builder.cmake_args import iter_cmake_defines
from scikit_build_core.builder.generator import resolve_generator
from scikit_build_core.program_search import best_program, get_ninja_programs
from scikit_build_core.settings.skbuild_model import ScikitBuildSettings
from scikit_build_core.settings.skbuild_read_settings import SettingsReader

from kernshard.core.errors import KernshardError
from kernshard.spec.settings import ConfigSettings
from kernshard.spec.table import read_toml

State = Literal["sdist", "wheel", "editable"]

# A list goes on for as long as what follows a `;` is neither an option nor NAME=VALUE.
_TARGET_LIST = re.compile(
    r"""((?:CMAKE_CUDA_ARCHITECTURES|TORCH_CUDA_ARCH_LIST)(?::\w+)?=["']?)"""
    r"""((?:[\w.+ ,-]*\\?;+ *(?=\w[\w.+ ,-]*["']?(?:\\?;|$)))+)"""
)


def with_whole_target_lists(text: str) -> str:
    """scikit-build-core splits its lists at `;`, which would cut `...=80;90` down to 80."""
    return _TARGET_LIST.sub(lambda found: found[1] + re.sub(r"\\?;", " ", found[2]), text)


def skbuild_settings(
    file: Path, config: ConfigSettings, env: Mapping[str, str], state: State
) -> ScikitBuildSettings:
    pyproject, before = read_toml(file), Path.cwd()
    os.chdir(file.parent)  # it looks for CMakeLists.txt from the current folder
    try:
        return SettingsReader(pyproject, config, state=state, env=env).settings
    except Exception as error:  # it raises many kinds, alone or in a group
        raise KernshardError(*_causes(error)) from None
    finally:
        os.chdir(before)


def _causes(error: Exception) -> Iterator[str]:
    if not hasattr(error, "exceptions"):
        notes = getattr(error, "__notes__", [])
        yield f"scikit-build-core's settings: {', '.join([*notes, str(error)])}"
    for inner in getattr(error, "exceptions", []):
        yield from _causes(inner)


def cmake_environment(settings: ScikitBuildSettings, env: Mapping[str, str]) -> dict[str, str]:
    """`env` as CMake will see it, with `[tool.scikit-build.env]` applied."""
    result = dict(env)
    set_environment_from_settings(result, settings)
    return result


def _arguments(settings: ScikitBuildSettings, env: Mapping[str, str]) -> list[str]:
    try:
        return [*settings.cmake.args, *shlex.split(env.get("CMAKE_ARGS", ""))]
    except ValueError as error:
        raise KernshardError(f"CMAKE_ARGS: {error}\n  Quote it as for a shell.") from None


def with_arguments(env: Mapping[str, str], arguments: list[str]) -> str:
    """The CMAKE_ARGS of `env`, followed by `arguments`."""
    return f"{env.get('CMAKE_ARGS', '')} {shlex.join(arguments)}"


def cmake_defines(settings: ScikitBuildSettings, env: Mapping[str, str]) -> dict[str, str]:
    arguments = _arguments(settings, env)
    defines = {name: str(value) for name, value in settings.cmake.define.items()}
    return defines | {define.name: define.value for define in iter_cmake_defines(arguments)}


def uses_ninja(settings: ScikitBuildSettings, env: Mapping[str, str]) -> bool:
    if generator := resolve_generator(_arguments(settings, env), settings.cmake.define, env):
        return "Ninja" in generator
    return best_program(get_ninja_programs(), version=settings.ninja.version) is not None


def build_folder(settings: ScikitBuildSettings, state: State, default: Path) -> Path:
    """Where scikit-build-core will build the project in the current folder."""
    # Slow to load, and only a build needs it.
    from scikit_build_core.build import common_wheel_helpers as helpers

    name = read_toml(Path("pyproject.toml")).get("project", {}).get("name", "")
    return helpers.get_build_dir(
        settings,
        tags=helpers.get_wheel_tag(settings, targetlib=helpers.get_targetlib(settings)),
        state=state,
        editable=state == "editable",
        has_cmake=settings.wheel.cmake,
        fallback=default,
        name=canonicalize_name(name).replace("-", "_"),
    ).absolute()
