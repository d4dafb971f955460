"""Predicts wall time by running the measured compiles through the gate's rules again."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernshard.core.records import Job, Report
from kernshard.gate.policy import Claim, admit, offered_commands
from kernshard.shards.plan.timeline import wall_time, with_help


@dataclass(frozen=True)
class Task:
    seconds: float
    cores: int
    memory: int
    assembling: float = 0.0
    """The share of its time that idle cores can take part in."""
    cubins: int = 1
    """How many cores can."""


def task_of(job: Job, report: Report) -> Task:
    """The job on cores of its own, with its steps one after the other."""
    seconds, cpu = job.busy_seconds, job.cpu_seconds
    if cpu and report.job_limit > report.cores:
        seconds = min(seconds, cpu)
    memory = max(span.peak_bytes or 0 for span in job.spans)
    cicc, ptxas = ([t.cpu_seconds for t in job.tools if t.name == n] for n in ("cicc", "ptxas"))
    if not cpu or not ptxas or job.cores > 1:
        return Task(seconds, job.cores, memory)
    # Where there are several tiers, their chains of cicc and ptxas run side by side too.
    shared = sum(ptxas) + (sum(cicc) if len(cicc) > 1 else 0.0)
    longest = max(ptxas) + (max(cicc) if len(cicc) > 1 else 0.0)
    width = round(shared / longest) if longest else 1
    return Task(max(seconds, cpu), 1, memory, min(shared / cpu, 1.0), width)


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
        while pending and len(waiting) + len(running) < offered_commands(jobs):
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
