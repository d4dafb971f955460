"""`kernshard bench`: cold builds across job counts and layouts."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from kernshard.adapters.cmake.configure import LAYOUT
from kernshard.adapters.workspace import workspace_of
from kernshard.cli.bench.crowding import crowding_of, probe
from kernshard.cli.bench.findings import Run, findings
from kernshard.cli.project import Project
from kernshard.core.arch import format_targets, split_list
from kernshard.core.errors import KernshardError
from kernshard.core.files import write_if_changed
from kernshard.core.machine import usable_cores
from kernshard.core.records import read_report
from kernshard.core.units import count, format_seconds
from kernshard.driver.digests import digest_of
from kernshard.report.page import render
from kernshard.report.text import text_table
from kernshard.shards.plan.describe import plan_json
from kernshard.shards.plan.layouts import DEFAULT_LAYOUTS, Layout, parse_layout
from kernshard.spec.settings import MAX_JOBS
from kernshard.spec.walk import project_files

_CACHES_OFF = {"CCACHE_DISABLE": "1", "SCCACHE_RECACHE": "1"}
_WORTH_A_PROBE = 20.0


def bench(
    project: Project,
    jobs: str | None,
    layouts: str | None,
    repeat: int,
    output: Path | None,
    resume: bool,
) -> None:
    if repeat < 1:
        raise KernshardError(f"--repeat: cannot use {repeat}\n  Write a number of rounds, like 3.")
    counts = _job_counts(jobs) if jobs else [project.spec.settings.job_count]
    usual = DEFAULT_LAYOUTS if project.spec.families else DEFAULT_LAYOUTS[:1]
    chosen = [parse_layout(name) for name in dict.fromkeys(split_list(layouts or "") or usual)]
    folder = output or workspace_of(project.spec).folder / "bench"
    # Layouts take turns, so that a machine whose speed drifts is fair to all.
    wanted = [(layout, n, turn) for turn in range(repeat) for n in counts for layout in chosen]

    rounds: dict[tuple[Layout, int], list[Run]] = {}
    sources = _state_of_files(project.folder, folder)
    probes = [probe(usable_cores())]
    for index, (layout, number, turn) in enumerate(wanted, 1):
        progress = f"[{index}/{len(wanted)}] {layout.name} on {count(number, 'job')}: "
        print(progress, end="", file=sys.stderr, flush=True)
        digest = _digest(project, layout, number, sources)
        file = folder / f"{layout.name}-j{number}-{digest}-{turn}.json"
        if not (resume and file.exists()):
            try:
                _build(project, layout, number, file)
            except KeyboardInterrupt:
                print("\nAdd --resume to go on from here.", file=sys.stderr)
                raise
            if read_report(file).wall_seconds > _WORTH_A_PROBE:
                probes.append(probe(usable_cores()))
        run = Run(layout, number, read_report(file))
        rounds.setdefault((layout, number), []).append(run)
        print(format_seconds(run.report.wall_seconds), file=sys.stderr)

    result = findings(project, list(map(_median, rounds.values())), crowding_of(probes))
    title = project.folder.name + (
        f" for targets {format_targets(project.targets)}" if project.targets else ""
    )
    write_if_changed(folder / "bench.html", render("bench.html", title=title, findings=result))
    print(title, *map(text_table, result.tables), sep="\n\n")
    print(*result.notes, f"Chart: {folder / 'bench.html'}", sep="\n")


def _median(runs: Sequence[Run]) -> Run:
    """Of an even number, the quicker of the middle two."""
    middle = sorted(runs, key=lambda run: run.compile_seconds)[(len(runs) - 1) // 2]
    return replace(middle, spread=tuple(run.compile_seconds for run in runs))


def _job_counts(text: str) -> Sequence[int]:
    words = split_list(text)
    if not words or not all(word.isdecimal() and 0 < int(word) <= MAX_JOBS for word in words):
        raise KernshardError(f"--jobs: cannot use {text!r}\n  Write job counts, like 1,2,4.")
    return sorted(set(map(int, words)))


def _state_of_files(project: Path, results: Path) -> str:
    files = (file for file in project_files(project) if file.is_file())
    own = (file for file in files if results.resolve() not in file.resolve().parents)
    return digest_of([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in own])


def _digest(project: Project, layout: Layout, jobs: int, sources: str) -> str:
    """A result is resumed only for the same shards of the same files."""
    shards = plan_json(project.plan(jobs, layout))["shards"]
    return digest_of(msgspec.json.encode(shards), sources)[:8]


def _build(project: Project, layout: Layout, jobs: int, file: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="kernshard-bench-") as name:
        scratch = Path(name)
        project.build(scratch, _CACHES_OFF | {LAYOUT: layout.name, "KERNSHARD_JOBS": str(jobs)})
        write_if_changed(file, (scratch / "report/report.json").read_bytes())
