"""Predicts wall time by running the measured compiles through the gate's rules again."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernshard.core.records import Job, Report
from kernshard.gate.policy import LOOKAHEAD, Claim, admit
from kernshard.shards.plan.timeline import wall_time, with_help


@dataclass(frozen=True)
class Task:
    seconds: float
    cores: int
    memory: int
    assembling: float = 0.0
    """The share of its time that is ptxas's."""
    cubins: int = 1


def task_of(job: Job, report: Report) -> Task:
    """The job on cores of its own: neither sharing one with other jobs, nor helped by idle ones."""
    seconds, cpu = job.seconds, job.cpu_seconds
    if cpu and report.job_limit > report.cores:
        seconds = min(seconds, cpu)
    ptxas = [tool.cpu_seconds for tool in job.tools if tool.name == "ptxas"]
    if not cpu or not ptxas or not job.shard or job.cores > 1:
        return Task(seconds, job.cores, job.peak_bytes or 0)
    return Task(max(seconds, cpu), 1, job.peak_bytes or 0, min(sum(ptxas) / cpu, 1.0), len(ptxas))


def replay(tasks: Sequence[Task], jobs: int, memory: float | None) -> float:
    """Seconds for the compiles alone, longest first, with a core for each of `jobs`."""
    room = memory or math.inf
    largest = heapq.nlargest(jobs, (task.memory for task in tasks))
    if sum(largest) <= room and all(task.cores == 1 for task in tasks):
        return wall_time(((t.seconds, 1, t.seconds * t.assembling, t.cubins) for t in tasks), jobs)

    pending = sorted(tasks, key=lambda task: task.seconds)
    waiting: dict[Claim, Task] = {}
    running: dict[Claim, float] = {}
    endings = [(0.0, 0.0, 1)] * jobs
    now = 0.0
    while pending or waiting or running:
        while pending and len(waiting) + len(running) < jobs + LOOKAHEAD:
            task = pending.pop()
            cores = min(task.cores, jobs)
            claim = Claim(rank=(0.0, -len(pending)), queued=now, cores=cores, memory=task.memory)
            waiting[claim] = task
        for claim in admit(list(waiting), list(running), jobs, room):
            task, claim.started = waiting.pop(claim), now
            running[claim] = now + task.seconds * task.cores / claim.cores
            endings += [(running[claim], task.seconds * task.assembling, task.cubins)] * claim.cores
        now = running.pop(min(running, key=running.__getitem__))
    if sum(largest) > room:  # idle cores have no memory to help with
        return now
    return with_help(heapq.nlargest(jobs, endings))
