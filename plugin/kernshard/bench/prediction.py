"""Predicts a cold build at any job count, from one measured build."""

from collections import defaultdict
from dataclasses import dataclass

from kernshard.costs import read_costs
from kernshard.plan import Plan, make_plan
from kernshard.plan.layouts import OURS, Layout
from kernshard.project import Project
from kernshard.records import Report
from kernshard.report.limits import limits
from kernshard.report.replay import Task, replay, task_of
from kernshard.units import format_seconds


@dataclass(frozen=True)
class Prediction:
    seconds: float
    limit: str


def plan_for(project: Project, jobs: int, layout: Layout = OURS) -> Plan:
    return make_plan(
        project.spec.families, project.targets, jobs, read_costs(project.folder), layout
    )


def predict(project: Project, measured: Report, jobs: int) -> Prediction:
    """Plan for `jobs`, and run the plan at the pace that each family had in `measured`."""
    planned = {shard.name: shard.cost for shard in plan_for(project, measured.job_limit).shards}
    took: dict[str, float] = defaultdict(float)
    expected: dict[str, float] = defaultdict(float)
    peaks: dict[str, int] = defaultdict(int)
    tasks = []
    for job in measured.jobs:
        task = task_of(job, measured)
        if job.family and job.shard in planned:
            took[job.family] += task.seconds
            expected[job.family] += planned[job.shard]
            peaks[job.family] = max(peaks[job.family], task.memory)
        else:
            tasks.append(task)
    for shard in plan_for(project, jobs).shards:
        if (name := shard.family.name) in took:
            tasks.append(
                Task(
                    shard.cost * took[name] / expected[name],
                    shard.threads,
                    shard.peak_bytes or peaks[name],
                )
            )

    serial = limits(measured)["serial steps"]
    # More cores than this machine has come with memory in proportion.
    memory = measured.memory_budget and measured.memory_budget * max(jobs / measured.cores, 1)
    compiling = replay(tasks, jobs, memory)
    longest = max((task.seconds for task in tasks), default=0.0)
    if compiling > 1.05 * replay(tasks, jobs, None):
        limit = "memory"
    elif sum(task.seconds * task.cores for task in tasks) > 0.8 * jobs * compiling:
        limit = "cores"
    else:
        limit = f"longest file {format_seconds(longest)}, serial steps {format_seconds(serial)}"
    return Prediction(serial + compiling, limit)
