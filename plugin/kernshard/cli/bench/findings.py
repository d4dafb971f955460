"""What a set of measured builds shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kernshard.cli.bench.crowding import Crowding
from kernshard.cli.bench.prediction import predict
from kernshard.cli.project import Project
from kernshard.core.records import Report
from kernshard.core.units import count, format_seconds, format_size
from kernshard.report.summary import JOB_COUNTS, Table
from kernshard.shards.plan.layouts import OURS, Layout
from kernshard.shards.plan.packing import pack
from kernshard.shards.plan.timeline import shards_wall_time
from kernshard.spec.costs import FILE_NAME


@dataclass(frozen=True)
class Run:
    layout: Layout
    jobs: int
    report: Report
    spread: tuple[float, ...] = ()
    """The compile times of all rounds, of which this is the median."""

    @property
    def compile_seconds(self) -> float:
        """From the start of the first compile to the end of the last."""
        jobs = self.report.jobs
        return max(job.end for job in jobs) - min(job.start for job in jobs) if jobs else 0.001


@dataclass(frozen=True)
class Findings:
    tables: list[Table]
    notes: list[str]
    series: list[tuple[str, dict[int, float], bool]]
    """For the chart: a name, wall seconds by job count, and whether they are predicted."""


def findings(project: Project, runs: Sequence[Run], crowding: Crowding) -> Findings:
    costs = project.spec.costs
    columns = (
        "Layout",
        "Jobs",
        "Files",
        "Compile",
        "Whole",
        "CPU",
        "Memory",
        "Wheel",
        "Ours is",
        "Speed-up",
        "Efficiency",
    )
    tables = [Table("Cold builds", columns, [_row(run, runs) for run in runs])]
    notes = [
        '"Ours is" compares compile times at equal jobs. Speed-up and efficiency are against the '
        "layout's fewest jobs.",
        *_gains(project, runs),
        *(
            f"{run.layout.name} on {count(run.jobs, 'job')} compiled in "
            f"{', '.join(f'{seconds:.1f}' for seconds in run.spread)} s."
            for run in runs
            if len(run.spread) > 1
        ),
    ]
    series = [
        (
            name,
            {run.jobs: run.report.wall_seconds for run in runs if run.layout.name == name},
            False,
        )
        for name in dict.fromkeys(run.layout.name for run in runs)
    ]

    if ours := {run.jobs: run.report for run in runs if run.layout == OURS}:
        basis = sorted(ours)[len(ours) // 2]
        predicted = {
            n: predict(project, ours[basis], crowding, n) for n in sorted({*JOB_COUNTS, *ours})
        }
        rows = []
        for jobs, prediction in predicted.items():
            real = ours[jobs].wall_seconds if jobs in ours else None
            check = (
                (format_seconds(real), f"{prediction.seconds / real - 1:+.0%}")
                if real
                else ("", "")
            )
            rows.append((prediction.limit, str(jobs), format_seconds(prediction.seconds), *check))
        title = f"Whole build, predicted from the one on {count(basis, 'job')}"
        tables.append(Table(title, ("Limited by", "Jobs", "Predicted", "Measured", "Error"), rows))
        series.append(("kernshard, predicted", {n: p.seconds for n, p in predicted.items()}, True))
        notes.append(
            f"With all {count(max(crowding.seconds), 'core')} busy, a small compile takes "
            f"{crowding.slowdown(ours[basis].cores, ours[basis].cores):.2f} times as long as alone."
        )
        if guessed := [f.name for f in project.spec.families if f.name not in costs.families]:
            notes.append(
                f"{FILE_NAME} lacks {', '.join(guessed)}, so predictions are rough: "
                "run `kernshard tune`."
            )
    return Findings(tables, notes, series)


def _row(run: Run, runs: Sequence[Run]) -> tuple[str, ...]:
    report = run.report
    ours = next((r for r in runs if r.layout == OURS and r.jobs == run.jobs), None)
    first = next(r for r in runs if r.layout == run.layout)
    speed_up = first.compile_seconds / run.compile_seconds
    return (
        run.layout.name,
        str(run.jobs),
        str(len(report.jobs)),
        *(f"{seconds:.1f} s" for seconds in (run.compile_seconds, report.wall_seconds)),
        "unknown" if report.cpu_seconds is None else f"{report.cpu_seconds:.0f} s",
        format_size(report.peak_bytes),
        format_size(report.wheel_bytes),
        f"{run.compile_seconds / ours.compile_seconds:.2f}x" if ours else "",
        f"{speed_up:.2f}x",
        f"{speed_up * first.jobs / run.jobs:.0%}",
    )


def _gains(project: Project, runs: Sequence[Run]) -> Iterator[str]:
    """The steps from batches of 8 to Kernshard's layout, one lever at a time."""
    for jobs in dict.fromkeys(run.jobs for run in runs):
        took = {run.layout.name: run.compile_seconds for run in runs if run.jobs == jobs}
        if {"batches-8", "expert", OURS.name} <= took.keys():
            tiers, packing = took["batches-8"] / took["expert"], took["expert"] / took[OURS.name]
            yield (
                f"On {count(jobs, 'job')}, tiers give {tiers:.2f}x and packing {packing:.2f}x. "
                f"Pruning, which every layout has, gives {_pruning_gain(project, jobs):.2f}x "
                "(predicted)."
            )


def _pruning_gain(project: Project, jobs: int) -> float:
    """Against every key for every target. That may not compile, so it is only predicted."""
    plan = project.plan(jobs)
    unpruned = [
        replace(group, images=tuple(sorted({i for other in entry.groups for i in other.images})))
        for entry in plan.families
        for group in entry.groups
    ]
    times = [
        shards_wall_time(shards, jobs)
        for shards in (pack(unpruned, jobs, project.spec.costs), plan.shards)
    ]
    return times[0] / times[1] if times[1] else 1.0
