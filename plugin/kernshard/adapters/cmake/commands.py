"""The commands that the CMake package and the gate's script call. Their names start with `_`."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernshard.adapters.cmake.configure import CMakeState


def internal_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kernshard")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("_cutlass-dir").set_defaults(run=_cutlass_dir)
    configure, targets = commands.add_parser("_configure"), commands.add_parser("_targets")
    for command in (configure, targets):
        for name in ("project", "name", "binary-dir", "nvcc", "archs"):
            command.add_argument(f"--{name}", required=True)
        for name in ("cmake", "backend", "torch"):
            command.add_argument(f"--from-{name}", required=True)
        for name in ("project-name", "options"):
            command.add_argument(f"--{name}", default="")
        command.add_argument("--has-archs", action="store_true")
    targets.set_defaults(run=_targets)
    configure.add_argument("families", nargs="*")
    configure.set_defaults(run=_configure)
    unbuilt = commands.add_parser("_unbuilt")
    unbuilt.add_argument("projects", nargs="+", type=Path)
    unbuilt.add_argument("--call", dest="calls", nargs="+", action="append", default=[])
    unbuilt.set_defaults(run=_unbuilt)
    script, gate = commands.add_parser("_gate-script"), commands.add_parser("_gate")
    for command in (script, gate):
        command.add_argument("project", type=Path)
        command.add_argument("build_dir", type=Path)
    gate.add_argument("tool", type=int)
    script.set_defaults(run=_gate_script)
    gate.set_defaults(run=_gate)
    return parser


def _cutlass_dir(_: argparse.Namespace) -> None:
    from kernshard.driver.toolchain.wheels import cutlass_root

    print(cutlass_root() or "")


def _unbuilt(options: argparse.Namespace) -> None:
    from kernshard.adapters.cmake.unbuilt import unbuilt_warnings

    calls = [(Path(project), families) for project, *families in options.calls]
    for warning in unbuilt_warnings(options.projects, calls):
        print(f"warning: {warning}", file=sys.stderr)


def _gate_script(options: argparse.Namespace) -> None:
    from kernshard.adapters.cmake.attach import write_script

    write_script(str(options.project), str(options.build_dir))


def _gate(options: argparse.Namespace) -> None:
    from kernshard.adapters.cmake.standalone import serve

    serve(options.project, options.build_dir, options.tool, os.environ)


def _configure(options: argparse.Namespace) -> None:
    from kernshard.adapters.cmake.configure import configure

    configure(Path(options.project), options.name, options.families, _state(options), os.environ)


def _targets(options: argparse.Namespace) -> None:
    from kernshard.adapters.cmake.configure import targets_of_own_files
    from kernshard.core.arch import format_targets

    found = targets_of_own_files(Path(options.project), options.name, _state(options), os.environ)
    print(format_targets(found))


def _state(options: argparse.Namespace) -> "CMakeState":
    from kernshard.adapters.cmake.configure import CMakeState

    return CMakeState(
        options.project_name,
        Path(options.binary_dir),
        Path(options.nvcc) if options.nvcc else None,
        options.archs,
        options.has_archs,
        options.from_cmake,
        options.from_backend,
        options.from_torch,
        dict(line.split("=", 1) for line in options.options.split("\n") if "=" in line),
    )
