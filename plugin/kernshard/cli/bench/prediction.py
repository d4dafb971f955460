"""Predicts a cold build at any job count, from one measured build."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kernshard.cli.bench.crowding import Crowding
from kernshard.cli.project import Project
from kernshard.core.arch import Image
from kernshard.core.records import Report
from kernshard.core.units import format_seconds
from kernshard.report.limits import limits
from kernshard.report.replay import Task, replay, task_of

_Kind = tuple[str, tuple[Image, ...]]
"""A family and its images: other tiers often mean other kernels."""


@dataclass(frozen=True)
class Prediction:
    seconds: float
    limit: str


def predict(project: Project, measured: Report, crowding: Crowding, jobs: int) -> Prediction:
    """Plan for `jobs`, and run the plan at the pace that each family had in `measured`."""
    tasks = _tasks(project, measured, jobs)
    serial = limits(measured)["serial steps"]
    cores = max(jobs, measured.cores)
    # More cores than this machine has come with memory in proportion.
    memory = measured.memory_budget and measured.memory_budget * cores / measured.cores
    compiling = replay(tasks, jobs, memory)

    busy = _work(tasks) / (compiling or 1.0)
    was_busy = _work([task_of(job, measured) for job in measured.jobs]) / max(
        measured.wall_seconds - serial, 0.001
    )
    pace = crowding.slowdown(busy, cores) / crowding.slowdown(was_busy, measured.cores)
    if compiling > 1.05 * replay(tasks, jobs, None):
        limit = "memory"
    elif busy > 0.8 * jobs:
        limit = "cores"
    else:
        longest = pace * max((replay([task], jobs, None) for task in tasks), default=0.0)
        limit = f"longest file {format_seconds(longest)}, serial steps {format_seconds(serial)}"
    return Prediction(serial + pace * compiling, limit)


def _work(tasks: Sequence[Task]) -> float:
    return sum(task.seconds * task.cores for task in tasks)


def _tasks(project: Project, measured: Report, jobs: int) -> list[Task]:
    """The shards for `jobs`, and the other files as they were."""
    planned = {shard.name: shard for shard in project.plan(measured.job_limit).shards}
    took: dict[_Kind, float] = defaultdict(float)
    expected: dict[_Kind, float] = defaultdict(float)
    peaks: dict[_Kind, int] = defaultdict(int)
    tasks = []
    for job in measured.jobs:
        task = task_of(job, measured)
        if shard := planned.get(job.shard or ""):
            kind = (shard.family.name, shard.images)
            took[kind] += task.seconds * task.cores / shard.threads
            expected[kind] += shard.cost
            peaks[kind] = max(peaks[kind], task.memory)
        else:
            tasks.append(task)
    return tasks + [
        Task(
            shard.cost * took[kind] / (expected[kind] or 1.0),
            shard.threads,
            shard.peak_bytes or peaks[kind],
            shard.assembling / (shard.cost or 1.0),
            max(shard.cubins, 1),
        )
        for shard in project.plan(jobs).shards
        if (kind := (shard.family.name, shard.images)) in took
    ]
