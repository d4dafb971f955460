"""Predicts wall time by running the measured compiles through the gate's rules again."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernshard.gate.policy import LOOKAHEAD, Claim, admit
from kernshard.plan.counting import wall_time
from kernshard.records import Job, Report


@dataclass(frozen=True)
class Task:
    seconds: float
    cores: int
    memory: int


def task_of(job: Job, report: Report) -> Task:
    """A job that shared its core with others would be quicker on a core of its own."""
    seconds = job.seconds
    if report.job_limit > report.cores and job.cpu_seconds:
        seconds = min(seconds, job.cpu_seconds)
    return Task(seconds, job.cores, job.peak_bytes or 0)


def replay(tasks: Sequence[Task], jobs: int, memory: float | None) -> float:
    """Seconds for the compiles alone, longest first, with a core for each of `jobs`."""
    room = memory or math.inf
    largest = heapq.nlargest(jobs, (task.memory for task in tasks))
    if sum(largest) <= room and all(task.cores == 1 for task in tasks):
        return wall_time((task.seconds for task in tasks), jobs)

    pending = sorted(tasks, key=lambda task: task.seconds)
    waiting: dict[Claim, float] = {}
    running: dict[Claim, float] = {}
    now = 0.0
    while pending or waiting or running:
        while pending and len(waiting) + len(running) < jobs + LOOKAHEAD:
            task = pending.pop()
            cores = min(task.cores, jobs)
            claim = Claim(rank=(0.0, -len(pending)), queued=now, cores=cores, memory=task.memory)
            waiting[claim] = task.seconds * task.cores / cores
        for claim in admit(list(waiting), list(running), jobs, room):
            claim.started = now
            running[claim] = now + waiting.pop(claim)
        now = running.pop(min(running, key=running.__getitem__))
    return now
