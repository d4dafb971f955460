"""The `kernshard` command. Each subcommand imports what it needs, so that the others stay quick."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernshard.errors import exit_on_error

if TYPE_CHECKING:
    from kernshard.project import Project


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    with exit_on_error():
        options.run(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernshard", description="Shards C++ and CUDA template kernels by GPU architecture."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def project_command(name: str, purpose: str, jobs: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("project", nargs="?", type=Path, default=Path(), help="its folder")
        command.add_argument("--archs", help='the targets, such as "80;90"')
        command.add_argument("--jobs", "-j", help=jobs)
        return command

    at_once = "how many compiles run at once"
    plan = project_command("plan", "show the shards and what is pruned; compiles nothing", at_once)
    plan.add_argument("--json", action="store_true", help="print JSON")
    plan.set_defaults(run=_plan)

    bench = project_command(
        "bench", "time cold builds across job counts and layouts", "such as 1,2,4"
    )
    bench.add_argument("--layouts", help="such as kernshard,batches-8,expert; by default all")
    bench.add_argument("--output", type=Path, help="the folder for the results")
    bench.add_argument("--resume", action="store_true", help="keep the builds that are done")
    bench.set_defaults(run=_bench)

    tune = project_command("tune", "write kernshard-costs.json, and propose tiers", at_once)
    tune.set_defaults(run=_tune)

    verify = project_command("verify", "show what tiers change, and find broken kernels", at_once)
    verify.add_argument("--wheel", type=Path, help="also check the images in this wheel")
    verify.add_argument("--json", action="store_true", help="print every kernel's verdict as JSON")
    verify.set_defaults(run=_verify)

    report = commands.add_parser("report", help="show the last build; fails if a budget is broken")
    report.add_argument(
        "source", nargs="?", type=Path, default=Path(), help="a project or a report.json"
    )
    report.add_argument(
        "--format", default="text", choices=["text", "markdown", "html", "trace", "json"]
    )
    report.add_argument("--baseline", type=Path, help="an earlier report.json to compare with")
    report.add_argument("--calls", type=Path, help="a dispatch log, to list the keys never called")
    report.set_defaults(run=_report)

    clean = commands.add_parser("clean", help="empty the cache folder")
    clean.add_argument("project", nargs="?", type=Path, default=Path(), help="for its cache-dir")
    clean.set_defaults(run=_clean)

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


def _open(options: argparse.Namespace, jobs: str | None) -> "Project":
    from kernshard.project import open_project

    return open_project(options.project, options.archs, jobs, os.environ)


def _plan(options: argparse.Namespace) -> None:
    import json

    from kernshard.plan.describe import plan_json

    plan = _open(options, options.jobs).plan()
    if options.json:
        print(json.dumps(plan_json(plan)))
    else:
        from kernshard.plan.terminal import print_plan

        print_plan(plan)


def _bench(options: argparse.Namespace) -> None:
    from kernshard.bench import bench

    bench(_open(options, None), options.jobs, options.layouts, options.output, options.resume)


def _tune(options: argparse.Namespace) -> None:
    from kernshard.tune import tune

    tune(_open(options, options.jobs))


def _verify(options: argparse.Namespace) -> None:
    from kernshard.verify import verify

    verify(_open(options, options.jobs), options.wheel, options.json)


def _report(options: argparse.Namespace) -> None:
    from kernshard.errors import KernshardError
    from kernshard.files import read_calls
    from kernshard.records import read_report
    from kernshard.report import FORMATS, summarize
    from kernshard.spec import find_spec, read_spec
    from kernshard.workspace import workspace_of

    def saved(path: Path) -> Path:
        return path / "report.json" if path.is_dir() else path

    if options.source.suffix != ".toml" and (
        saved(options.source).exists() or not options.source.is_dir()
    ):
        report = read_report(saved(options.source))
    else:
        spec = read_spec(find_spec(options.source), os.environ)
        file = saved(workspace_of(spec).report_folder)
        if not file.exists():
            raise KernshardError(
                f"{options.source}: there is no report at {file}\n"
                "  Build the project with kernshard.build first, or name its report.json."
            )
        report = read_report(file)
        report.budgets = spec.budgets
    baseline = read_report(saved(options.baseline)) if options.baseline else None
    log = options.calls or os.environ.get("KERNSHARD_DISPATCH_LOG")
    summary = summarize(report, baseline, read_calls(Path(log)) if log else None)
    print(FORMATS[options.format](summary), end="")
    if summary.broken_budgets:
        raise KernshardError(*summary.broken_budgets)


def _clean(options: argparse.Namespace) -> None:
    from kernshard.spec.project import settings_near
    from kernshard.units import format_size
    from kernshard.workspace.cache import clean

    cache = settings_near(options.project, os.environ).cache_folder
    freed, busy = clean(cache)
    print(f"Freed {format_size(freed)} in {cache}")
    for project in busy:
        print(f"Kept the files of {project}, which is being built")


def _cmake_dir(_: argparse.Namespace) -> None:
    from kernshard.resources import cmake_folder

    print(cmake_folder())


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
