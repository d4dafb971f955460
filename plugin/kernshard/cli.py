"""The `kernshard` command. Each subcommand imports what it needs, so that the others stay quick."""

import argparse
import os
import signal
from collections.abc import Sequence
from pathlib import Path

from kernshard.errors import exit_on_error


def main(arguments: Sequence[str] | None = None) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `kernshard plan | head` ends quietly
    options = _parser().parse_args(arguments)
    with exit_on_error():
        options.run(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernshard", description="Shards C++ and CUDA template kernels by GPU architecture."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    plan = commands.add_parser("plan", help="show the shards and what is pruned; compiles nothing")
    plan.add_argument("project", nargs="?", type=Path, default=Path(), help="a folder or a spec")
    plan.add_argument("--archs", help='the targets, such as "80;90"')
    plan.add_argument("--jobs", "-j", help="how many compiles run at once")
    plan.add_argument("--json", action="store_true", help="print JSON")
    plan.set_defaults(run=_plan)

    cmake_dir = commands.add_parser("cmake-dir", help="print the value for -DKernshard_ROOT")
    cmake_dir.set_defaults(run=_cmake_dir)

    # The CMake package calls these two. Without `help`, they are not listed.
    commands.add_parser("_cutlass-dir").set_defaults(run=_cutlass_dir)
    configure = commands.add_parser("_configure")
    for name in ("project", "name", "binary-dir", "nvcc", "archs", "from-cmake", "from-backend"):
        configure.add_argument(f"--{name}", required=True)
    configure.add_argument("families", nargs="*")
    configure.set_defaults(run=_configure)
    return parser


def _plan(options: argparse.Namespace) -> None:
    import json

    from kernshard.configure import plan_project
    from kernshard.invocation import read_invocation
    from kernshard.plan.describe import plan_json
    from kernshard.targets import Request, resolve_targets
    from kernshard.toolchain.nvcc import find_nvcc, inspect_nvcc

    config = {"kernshard.jobs": options.jobs} if options.jobs else {}
    invocation = read_invocation(options.project, config, os.environ, "wheel")
    if invocation.spec.uses_cuda:
        path = find_nvcc(invocation.env, invocation.defines)
        nvcc = inspect_nvcc(path) if path else None
        request = Request(options.archs, "--archs") if options.archs else invocation.request
        plan = plan_project(invocation.spec, resolve_targets(request, nvcc), nvcc)
    else:
        plan = plan_project(invocation.spec, (), None)

    if options.json:
        print(json.dumps(plan_json(plan)))
    else:
        from kernshard.plan.terminal import print_plan

        print_plan(plan)


def _cmake_dir(_: argparse.Namespace) -> None:
    from importlib import resources

    print(Path(str(resources.files("kernshard.cmake") / "KernshardConfig.cmake")).parent)


def _cutlass_dir(_: argparse.Namespace) -> None:
    from kernshard.toolchain.wheels import cutlass_root

    print(cutlass_root() or "")


def _configure(options: argparse.Namespace) -> None:
    from kernshard.configure import CMakeState, configure

    cmake = CMakeState(
        Path(options.binary_dir),
        Path(options.nvcc) if options.nvcc else None,
        options.archs,
        options.from_cmake,
        options.from_backend,
    )
    configure(Path(options.project), options.name, options.families, cmake, os.environ)
