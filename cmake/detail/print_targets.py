"""Prints the build's targets in CMake's spelling, for CUDA files that belong to no family."""

import argparse
import json
import os
from pathlib import Path

from kernshard.adapters.cmake.configure import (
    _REMEMBERED,
    CMakeState,
    _is_filled_in,
    _with_remembered,
)
from kernshard.core.arch import format_targets
from kernshard.core.errors import exit_on_error
from kernshard.core.files import write_if_changed
from kernshard.driver.toolchain.nvcc import inspect_nvcc
from kernshard.shards.targets import requested_targets, resolve_targets
from kernshard.spec.project import spec_near


def build_targets(options: argparse.Namespace) -> str:
    cmake = CMakeState(
        project_name="",
        binary_dir=Path(options.binary_dir),
        nvcc=Path(options.nvcc),
        architectures=options.archs,
        has_architectures=True,
        architectures_from_cmake=options.from_cmake,
        architectures_from_backend=options.from_backend,
        torch_architectures=options.from_torch,
        options={},
    )
    memory = cmake.binary_dir / "kernshard" / f"{options.name}.environment.json"
    env = _with_remembered(os.environ, memory)
    nvcc = inspect_nvcc(cmake.nvcc)
    define = "" if _is_filled_in(cmake, nvcc, env) else cmake.architectures
    spec = spec_near(Path(options.project), env)
    targets = resolve_targets(requested_targets(spec, env, define, options.from_torch), nvcc)
    kept = {name: env[name] for group in _REMEMBERED for name in group if env.get(name)}
    write_if_changed(memory, json.dumps(kept))
    return format_targets(targets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("project", "name", "binary-dir", "nvcc", "archs"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("cmake", "backend", "torch"):
        parser.add_argument(f"--from-{name}", required=True)
    with exit_on_error():
        print(build_targets(parser.parse_args()))
