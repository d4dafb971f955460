"""The `kernshard` command. Each subcommand imports what it needs, so that the others stay quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernshard.adapters.cmake.commands import internal_parser
from kernshard.core.errors import exit_on_error

if TYPE_CHECKING:
    from kernshard.cli.project import Project


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    is_internal = bool(words) and words[0].startswith("_")
    options = (internal_parser() if is_internal else _parser()).parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels and pages are UTF-8 in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with exit_on_error():
        options.run(options)


class _Version(argparse.Action):
    """argparse's own action would look the version up for every command."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"kernshard {version('kernshard')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernshard", description="Shards C++ and CUDA template kernels by GPU architecture."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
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
    bench.add_argument("--repeat", type=int, default=1, help="rounds of builds, to take medians")
    bench.add_argument("--output", type=Path, help="the folder for the results")
    bench.add_argument("--resume", action="store_true", help="keep the builds that are done")
    bench.set_defaults(run=_bench)

    tune = project_command("tune", "write kernshard-costs.json, and propose tiers", at_once)
    tune.set_defaults(run=_tune)

    verify = project_command("verify", "show what tiers change, and find broken kernels", at_once)
    verify.add_argument("--wheel", type=Path, help="also check the images in this wheel")
    verify.add_argument("--json", action="store_true", help="print every kernel's verdict as JSON")
    verify.add_argument(
        "--identical", action="store_true", help="fail if a tier changes any kernel at all"
    )
    verify.set_defaults(run=_verify)

    purpose = "run any build with its compiles gated, stored and reported"
    run = commands.add_parser("run", help=purpose, description=purpose)
    run.add_argument("--archs", help='keep only the images for these GPUs, such as "90" or native')
    run.add_argument("--tiers", help='compile device code once for each of these, such as "80;100"')
    run.add_argument("--jobs", "-j", help=at_once)
    run.add_argument("--memory", help="the budget of all compiles together, such as 12G")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    run.set_defaults(run=_run)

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
    return parser


def _open(options: argparse.Namespace, jobs: str | None) -> "Project":
    from kernshard.cli.project import open_project

    return open_project(options.project, options.archs, jobs, options.defines, os.environ)


def _plan(options: argparse.Namespace) -> None:
    import json

    from kernshard.shards.plan.describe import plan_json

    plan = _open(options, options.jobs).plan()
    if options.json:
        print(json.dumps(plan_json(plan)))
    else:
        from kernshard.shards.plan.terminal import print_plan

        print_plan(plan)


def _bench(options: argparse.Namespace) -> None:
    from kernshard.cli.bench import bench

    bench(
        _open(options, None),
        options.jobs,
        options.layouts,
        options.repeat,
        options.output,
        options.resume,
    )


def _tune(options: argparse.Namespace) -> None:
    from kernshard.cli.tune import tune

    tune(_open(options, options.jobs))


def _verify(options: argparse.Namespace) -> None:
    from kernshard.cli.verify import verify

    verify(_open(options, options.jobs), options.wheel, options.json, options.identical)


def _run(options: argparse.Namespace) -> None:
    from kernshard.cli.run import run_command

    run_command(options)


def _report(options: argparse.Namespace) -> None:
    from kernshard.cli.report import print_report

    print_report(options.source, options.format, options.baseline, options.calls, os.environ)


def _clean(options: argparse.Namespace) -> None:
    from kernshard.adapters.workspace.cache import cache_folder, clean
    from kernshard.core.units import format_size
    from kernshard.spec.project import spec_near

    cache = cache_folder(spec_near(options.project, os.environ).settings)
    freed, busy = clean(cache)
    print(f"Freed {format_size(freed)} in {cache}")
    for project in busy:
        print(f"Kept the files of {project}, which is being built")


def _cmake_dir(_: argparse.Namespace) -> None:
    from kernshard.core.resources import cmake_folder

    print(cmake_folder())


def _schema(options: argparse.Namespace) -> None:
    import json

    from kernshard.spec.schema import reference, spec_schema

    print(reference() if options.markdown else json.dumps(spec_schema(), indent=2))
