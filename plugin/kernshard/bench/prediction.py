"""Predicts a cold build at any job count, from one measured build."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kernshard.bench.crowding import Crowding
from kernshard.project import Project
from kernshard.records import Report
from kernshard.report.limits import limits
from kernshard.report.replay import Task, replay, task_of
from kernshard.units import format_seconds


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
    took: dict[str, float] = defaultdict(float)
    expected: dict[str, float] = defaultdict(float)
    peaks: dict[str, int] = defaultdict(int)
    tasks = []
    for job in measured.jobs:
        task = task_of(job, measured)
        if job.family and (shard := planned.get(job.shard or "")):
            took[job.family] += max(task.seconds, (job.cpu_seconds or 0.0) / shard.threads)
            expected[job.family] += shard.cost
            peaks[job.family] = max(peaks[job.family], task.memory)
        else:
            tasks.append(task)
    return tasks + [
        Task(
            shard.cost * took[name] / (expected[name] or 1.0),
            shard.threads,
            shard.peak_bytes or peaks[name],
            shard.assembling / (shard.cost or 1.0),
            max(shard.cubins, 1),
        )
        for shard in project.plan(jobs).shards
        if (name := shard.family.name) in took
    ]
