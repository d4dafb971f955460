"""What to change, with the seconds that a replay says it would save."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernshard.records import Job, Report
from kernshard.report.replay import Task, replay, task_of
from kernshard.units import count, format_seconds, format_size


@dataclass(frozen=True)
class Advice:
    action: str
    seconds: float


def advise(report: Report) -> list[Advice]:
    """The changes that are worth making, the best first."""
    worthwhile = max(0.5, 0.02 * report.wall_seconds)
    found = [advice for advice in _candidates(report) if advice.seconds >= worthwhile]
    return sorted(found, key=lambda advice: -advice.seconds)[:6]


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
    action = f"Split {longest.source} ({format_seconds(longest.seconds)}) in two: {how}"
    yield Advice(action, saving([*tasks[:index], *halves, *tasks[index + 1 :]]))

    repeated: dict[str | None, list[int]] = defaultdict(list)
    for position, job in enumerate(report.jobs):
        if job.family not in report.tiered_families and _repeated_share(job):
            repeated[job.family].append(position)
    for family, positions in repeated.items():
        changed = list(tasks)
        for i in positions:
            changed[i] = replace(
                tasks[i], seconds=tasks[i].seconds * (1 - _repeated_share(report.jobs[i]))
            )
        what = (
            f"Give {family} tiers"
            if family
            else f"Make {count(len(positions), 'CUDA file')} a family with tiers"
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


def _repeated_share(job: Job) -> float:
    """The part of a compile that went to running cicc for more than one architecture."""
    passes = [tool.cpu_seconds for tool in job.tools if tool.name == "cicc"]
    if len(passes) < 2 or not job.cpu_seconds:
        return 0.0
    return min((sum(passes) - max(passes)) / job.cpu_seconds, 1.0)
