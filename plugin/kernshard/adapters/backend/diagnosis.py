"""Finds the causes of a failed build that lie in the machine, and that its log tends to hide."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernshard.core.errors import MAKE_ROOM
from kernshard.core.units import MIB, format_size
from kernshard.driver.toolchain.nvcc import find_nvcc, host_compiler_problem

# Not zero, since a compiler that meets a full disk takes its own files away again.
_NEARLY_FULL = 64 * MIB


def causes_of_failure(
    build_dir: Path, env: Mapping[str, str], defines: Mapping[str, str]
) -> list[str]:
    return [*_full_disks(build_dir)] or [*_host_compiler(build_dir, env, defines)]


def _full_disks(build_dir: Path) -> Iterator[str]:
    folders = {f.stat().st_dev: f for f in (Path(tempfile.gettempdir()), build_dir) if f.is_dir()}
    for folder in folders.values():
        if (free := shutil.disk_usage(folder).free) < _NEARLY_FULL:
            yield (
                f"{folder}: the build failed, and this disk has only {format_size(free)} free\n"
                f"  {MAKE_ROOM}"
            )


def _host_compiler(
    build_dir: Path, env: Mapping[str, str], defines: Mapping[str, str]
) -> Iterator[str]:
    looked, found = (
        any(build_dir.glob(f"CMakeFiles/*/{name}"))
        for name in ("CompilerIdCUDA", "CMakeCUDACompiler.cmake")
    )
    nvcc = find_nvcc(env, defines) if looked and not found else None
    if nvcc and (problem := host_compiler_problem(nvcc, env, defines)):
        yield problem
