"""Everything that the formats say about a report, worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kernshard.core.records import Report
from kernshard.core.units import count, format_seconds, format_size
from kernshard.report import breakdown
from kernshard.report.advice import Advice, advise
from kernshard.report.breakdown import Row
from kernshard.report.comparison import Comparison, compare
from kernshard.report.limits import LIMITS, limits
from kernshard.report.replay import replay, task_of

JOB_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    """The first cell names the row."""


@dataclass(frozen=True)
class Summary:
    report: Report
    headline: str
    facts: dict[str, str]
    limits: dict[str, float]
    notes: list[str]
    broken_budgets: list[str]
    breakdowns: dict[str, list[Row]]
    comparison: Comparison | None
    never_called: list[tuple[str, str]]
    """Keys and their families, if there is a dispatch log."""

    @cached_property
    def advice(self) -> list[Advice]:
        """This and the curve replay the build, which not every format needs."""
        return advise(self.report)

    @cached_property
    def curve(self) -> dict[int, float]:
        """Predicted wall seconds by job count, with a core for each job and the same memory."""
        return _curve(self.report, self.limits["serial steps"])

    @cached_property
    def tables(self) -> list[Table]:
        """The report as tables of text, in the order of a reader's questions."""
        spent = [
            (f"{n}: {LIMITS[n]}", format_seconds(s)) for n, s in self.limits.items() if s >= 0.05
        ]
        advice = [(entry.action, format_seconds(entry.seconds)) for entry in self.advice]
        curve = [(str(jobs), format_seconds(seconds)) for jobs, seconds in self.curve.items()]
        changes = self.comparison.changes if self.comparison else []
        tables = [
            Table("What limited it", ("Limit", "Time"), spent),
            Table(
                "Against the baseline",
                ("Name", "Change", "Before", "After"),
                [(c.name, c.verdict, c.before, c.after) for c in changes],
            ),
            Table("Never called", ("Key", "Family"), self.never_called),
            Table("What to change", ("Change", "Predicted saving"), advice),
            *(
                Table(
                    title, ("Name", "Files", "CPU time", "Peak memory", "Size"), [*map(cells, rows)]
                )
                for title, rows in self.breakdowns.items()
            ),
            Table("Wall time by job count, predicted", ("Jobs", "Wall time"), curve),
        ]
        return [table for table in tables if table.rows]


def cells(row: Row) -> tuple[str, ...]:
    sizes = format_size(row.peak_bytes), format_size(row.size_bytes)
    return (row.name, f"{row.count:,}", format_seconds(row.cpu_seconds), *sizes)


def summarize(
    report: Report, baseline: Report | None = None, calls: set[tuple[str, str]] | None = None
) -> Summary:
    spent = limits(report)
    verb = {
        "succeeded": "built in",
        "failed": "failed after",
        "interrupted": "was interrupted after",
    }
    headline = (
        f"{report.project or 'It'} {verb[report.status]} {format_seconds(report.wall_seconds)}"
    )
    headline += (
        f", limited by {max(spent, key=spent.__getitem__)}"
        if report.jobs
        else ", compiling nothing"
    )

    compiles = count(len(report.jobs), "file")
    for label, number in {
        "from a cache": sum(job.cached for job in report.jobs),
        "in part from the store": sum(bool(job.reused) and not job.cached for job in report.jobs),
        "remote": sum(job.remote for job in report.jobs),
        "repeated": len(report.abandoned),
    }.items():
        compiles += f", {number:,} {label}" if number else ""
    facts = {
        "Compiled": compiles,
        "CPU time": format_seconds(report.cpu_seconds),
        "Jobs": f"{report.job_limit} on {count(report.cores, 'core')}",
        "Peak memory": f"{format_size(report.peak_bytes)} of {format_size(report.memory_budget)}",
        "Wheel": format_size(report.wheel_bytes) if report.wheel_bytes else "",
        "Targets": ";".join(report.targets),
    }

    broken, unchecked = _check_budgets(report)
    comparison = compare(report, baseline) if baseline else None
    failures = [f"{run.source} failed" for run in report.runs if run.outcome == "failed"]
    notes = [*failures[:20], *report.notes[:20], *unchecked]
    if comparison:
        notes += (
            [] if comparison.changes else ["No real change from the baseline."]
        ) + comparison.notes
    built = [(family, key) for family, keys in report.keys.items() for key in keys]
    unused = [
        (key, family) for family, key in built if calls is not None and (family, key) not in calls
    ]
    if calls is not None:
        facts["Called"] = f"{len(built) - len(unused):,} of {count(len(built), 'key')}"
    return Summary(
        report,
        headline,
        {name: value for name, value in facts.items() if value},
        spent,
        notes,
        broken,
        {
            "By family": breakdown.by_family(report),
            "By target": breakdown.by_target(report),
            "By shard and file": breakdown.by_file(report),
        },
        comparison,
        unused,
    )


def _curve(report: Report, serial: float) -> dict[int, float]:
    """Up to where more jobs stop helping."""
    tasks = [task_of(job, report) for job in report.jobs]
    curve: dict[int, float] = {}
    for jobs in sorted({*JOB_COUNTS, report.job_limit}) if tasks else ():
        seconds = serial + replay(tasks, jobs, report.memory_budget)
        is_flat = seconds > 0.99 * min(curve.values(), default=2 * seconds)
        curve[jobs] = seconds
        if is_flat and jobs >= report.job_limit:
            break
    return curve


def _check_budgets(report: Report) -> tuple[list[str], list[str]]:
    """The budgets that are broken, and those whose figure is unknown."""
    budgets = report.budgets
    broken, unchecked = [], []
    for name, limit, value, show in (
        ("CPU time", budgets.cpu_seconds, report.cpu_seconds, format_seconds),
        ("Peak memory", budgets.peak_bytes, report.peak_bytes, format_size),
        ("Wheel size", budgets.wheel_bytes, report.wheel_bytes, format_size),
    ):
        if limit and value is None:
            unchecked.append(f"{name} is unknown, so its budget was not checked.")
        elif limit and value and value > limit:
            broken.append(f"{name} is {show(value)}, over its budget of {show(limit)}")
    return broken, unchecked
