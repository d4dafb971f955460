"""Tells a project's own files from its libraries', whose choices by architecture are their own."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

SHIPPED = "/kernel_templates/"
# Projects often have these in their tree, or name them with a plain -I. For each folder of
# headers, a file beside or in it that only the library has.
_LIBRARIES = {
    "cutlass": "cutlass/cutlass.h",
    "cute": "cute/tensor.hpp",
    "cub": "cub/version.cuh",
    "thrust": "thrust/version.h",
    "cuda": "cuda/std/version",
    "nv": "nv/target",
}
_LIBRARY_FOLDER = re.compile(f"/({'|'.join(_LIBRARIES)})(?=/)")


def own_files(files: Mapping[str, bool], folder: Path, project: str) -> list[str]:
    """Of all that a CUDA compile in `folder` has read, each with whether it is a system header."""
    paths = {name: _real_path(str(folder), name) for name in files if not name.startswith("<")}
    # nvcc includes that header in every file.
    toolkit = tuple(p.removesuffix("cuda_runtime.h") for p in paths.values() if _is_runtime(p))
    inside = f"{_real_path(str(folder), project)}/"

    def is_own(path: str, is_system: bool) -> bool:
        if path.startswith(toolkit) or _is_in_a_library(path):
            return False
        if "-packages/" in path.removeprefix(inside):
            return SHIPPED in path
        return path.startswith(inside) or not is_system

    return [name for name, path in paths.items() if is_own(path, files[name])]


def _is_runtime(path: str) -> bool:
    return path.endswith("/include/cuda_runtime.h")


@cache
def _real_path(folder: str, name: str) -> str:
    return os.path.realpath(Path(folder, name))


@cache
def _is_in_a_library(path: str) -> bool:
    places = _LIBRARY_FOLDER.finditer(path)
    return "/tools/util/include/cutlass/" in path or any(
        Path(path[: place.start() + 1], _LIBRARIES[place[1]]).is_file() for place in places
    )
