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
        command.add_argument(
            "-D",
            dest="defines",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a CMake variable, such as one of the spec's options",
        )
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

    schema = commands.add_parser("schema", help="print the spec's JSON Schema, for editors")
    schema.add_argument("--markdown", action="store_true", help="print the reference instead")
    schema.set_defaults(run=_schema)

    # The CMake package and the gate's script call these. Without `help`, they are not listed.
    commands.add_parser("_cutlass-dir").set_defaults(run=_cutlass_dir)
    configure = commands.add_parser("_configure")
    for name in ("project", "name", "binary-dir", "nvcc", "archs", "options"):
        configure.add_argument(f"--{name}", required=True)
    for name in ("cmake", "backend", "torch"):
        configure.add_argument(f"--from-{name}", required=True)
    configure.add_argument("families", nargs="*")
    configure.set_defaults(run=_configure)
    script, gate = commands.add_parser("_gate-script"), commands.add_parser("_gate")
    for command in (script, gate):
        command.add_argument("project", type=Path)
        command.add_argument("build_dir", type=Path)
    gate.add_argument("tool", type=int)
    script.set_defaults(run=_gate_script)
    gate.set_defaults(run=_gate)
    return parser


def _open(options: argparse.Namespace, jobs: str | None) -> "Project":
    from kernshard.project import open_project

    return open_project(options.project, options.archs, jobs, options.defines, os.environ)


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
    from kernshard.dispatch_log import read_calls
    from kernshard.errors import KernshardError
    from kernshard.records import read_report
    from kernshard.report import FORMATS, summarize
    from kernshard.spec.project import spec_near
    from kernshard.workspace import workspace_of

    def saved(path: Path) -> Path:
        return path / "report.json" if path.is_dir() else path

    if options.source.suffix != ".toml" and (
        saved(options.source).exists() or not options.source.is_dir()
    ):
        report = read_report(saved(options.source))
    else:
        spec = spec_near(options.source, os.environ)
        file = saved(workspace_of(spec).report_folder)
        if not file.exists():
            raise KernshardError(
                f"{options.source}: there is no report at {file}\n"
                "  Build the project first. Name its source folder, or a report.json."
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
    from kernshard.spec.project import spec_near
    from kernshard.units import format_size
    from kernshard.workspace.cache import clean

    cache = spec_near(options.project, os.environ).settings.cache_folder
    freed, busy = clean(cache)
    print(f"Freed {format_size(freed)} in {cache}")
    for project in busy:
        print(f"Kept the files of {project}, which is being built")


def _cmake_dir(_: argparse.Namespace) -> None:
    from kernshard.resources import cmake_folder

    print(cmake_folder())


def _schema(options: argparse.Namespace) -> None:
    import json

    from kernshard.spec.schema import reference, spec_schema

    print(reference() if options.markdown else json.dumps(spec_schema(), indent=2))


def _cutlass_dir(_: argparse.Namespace) -> None:
    from kernshard.toolchain.wheels import cutlass_root

    print(cutlass_root() or "")


def _gate_script(options: argparse.Namespace) -> None:
    from kernshard.launcher.attach import write_script

    write_script(str(options.project), str(options.build_dir))


def _gate(options: argparse.Namespace) -> None:
    from kernshard.standalone import serve

    serve(options.project, options.build_dir, options.tool, os.environ)


def _configure(options: argparse.Namespace) -> None:
    from kernshard.configure import CMakeState, configure

    cmake = CMakeState(
        Path(options.binary_dir),
        Path(options.nvcc) if options.nvcc else None,
        options.archs,
        options.from_cmake,
        options.from_backend,
        options.from_torch,
        dict(line.split("=", 1) for line in options.options.split("\n") if "=" in line),
    )
    configure(Path(options.project), options.name, options.families, cmake, os.environ)
