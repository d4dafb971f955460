"""What to change, with the seconds that a replay says it would save."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernshard.core.records import Job, Report
from kernshard.core.units import count, format_seconds, format_size
from kernshard.report.replay import Task, replay, task_of

_MOST = 6


@dataclass(frozen=True)
class Advice:
    action: str
    seconds: float


def advise(report: Report) -> list[Advice]:
    """The changes that are worth making, the best first."""
    found = [advice for advice in _candidates(report) if advice.seconds >= _worthwhile(report)]
    return sorted(found, key=lambda advice: -advice.seconds)[:_MOST]


def _worthwhile(report: Report) -> float:
    return max(0.5, 0.02 * report.wall_seconds)


def _candidates(report: Report) -> Iterator[Advice]:
    if not report.jobs:
        return
    tasks = [task_of(job, report) for job in report.jobs]
    slots, budget = min(report.job_limit, report.cores), report.memory_budget
    base = replay(tasks, slots, budget)

    def saving(changed: list[Task]) -> float:
        return base - replay(changed, slots, budget)

    if slots < report.cores:
        action = f"Raise jobs from {slots} to {report.cores}; the gate keeps memory safe"
        yield Advice(action, base - replay(tasks, report.cores, budget))
    else:
        action = f"Build on {2 * slots} cores instead of {slots}"
        yield Advice(action, base - replay(tasks, 2 * slots, budget))

    wanted = sum(sorted((task.memory for task in tasks), reverse=True)[:slots])
    action = f"Give the build {format_size(wanted)} of memory instead of {format_size(budget)}"
    yield Advice(action, base - replay(tasks, slots, None))

    index = max(range(len(tasks)), key=lambda i: tasks[i].seconds)
    longest = report.jobs[index]
    halves = [
        replace(tasks[index], seconds=0.6 * tasks[index].seconds)
    ] * 2  # headers are paid twice
    how = "run `kernshard tune`, or lower shard-size" if longest.shard else "make it a family"
    action = f"Split {longest.source} ({format_seconds(longest.busy_seconds)}) in two: {how}"
    yield Advice(action, saving([*tasks[:index], *halves, *tasks[index + 1 :]]))

    for family, shares in _repeating_families(report, tasks, base):
        changed = [
            replace(task, seconds=task.seconds * (1 - shares[i])) if i in shares else task
            for i, task in enumerate(tasks)
        ]
        what = (
            f"Give {family} tiers"
            if family
            else f"Make {count(len(shares), 'CUDA file')} a family with tiers"
        )
        yield Advice(
            f"{what}, if one tier can serve all targets: see `kernshard tune`", saving(changed)
        )

    lost = sum(job.seconds for job in report.abandoned)
    action = (
        f"{count(len(report.abandoned), 'run')} had to be repeated: keep cache-dir between builds, "
        "or check in the costs from `kernshard tune`"
    )
    yield Advice(action, lost / slots)


def _repeating_families(
    report: Report, tasks: list[Task], base: float
) -> list[tuple[str | None, dict[int, float]]]:
    """Those that may gain most from tiers, each with the repeated share of its jobs, by position.

    A replay for every family would take time by the square of the build.
    """
    tiered = set(report.tiered_families)
    shares: dict[str | None, dict[int, float]] = defaultdict(dict)
    for position, job in enumerate(report.jobs):
        if job.family not in tiered and (share := _repeated_share(job)):
            shares[job.family][position] = share
    pace = base / (sum(task.seconds * task.cores for task in tasks) or 1.0)

    def hope(family: str | None) -> float:
        """Its part of all the work, and one job that may have been the last to end."""
        saved = [(tasks[i].seconds * share, tasks[i].cores) for i, share in shares[family].items()]
        return pace * sum(seconds * cores for seconds, cores in saved) + max(saved)[0]

    best = sorted(shares, key=hope, reverse=True)[:_MOST]
    return [(family, shares[family]) for family in best if hope(family) >= _worthwhile(report)]


def _repeated_share(job: Job) -> float:
    """The part of a compile that went to running cicc for more than one architecture."""
    passes = [tool.cpu_seconds for tool in job.tools if tool.name == "cicc"]
    if len(passes) < 2 or not job.cpu_seconds:
        return 0.0
    return min((sum(passes) - max(passes)) / job.cpu_seconds, 1.0)
