"""Who may start, and who must stop. Pure, so that a report can replay a build with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar


def offered_commands(jobs: int) -> int:
    """How many the build tool may start. It goes in link order, so the gate needs a choice."""
    return jobs + max(32, 8 * jobs)


@dataclass(eq=False, kw_only=True)
class Claim:
    """What a step needs."""

    rank: tuple[float, ...]
    """Lowest first."""
    queued: float
    cores: int = 1
    memory: int = 0
    started: float = 0.0


C = TypeVar("C", bound=Claim)


def admit(
    waiting: Sequence[C],
    running: Sequence[Claim],
    cores: int,
    memory: float,
    may_exceed: bool = True,
) -> list[C]:
    """The waiting jobs that start now.

    Jobs start in order of rank. When one does not fit, later ones may use the room, but only as
    long as it would not fit without them either. So no core idles early, and no job starves.
    A job that is larger than everything runs alone, if `may_exceed`.
    """
    started: list[C] = []
    used_cores = sum(job.cores for job in running)
    used_memory = sum(job.memory for job in running)

    def fits(job: Claim, other_cores: int, other_memory: int) -> bool:
        return job.cores + other_cores <= cores and job.memory + other_memory <= memory

    passed_over = False
    for job in sorted(waiting, key=attrgetter("rank")):
        if used_cores >= cores:
            break
        is_alone = not running and not started
        if (may_exceed or job.memory <= memory) if is_alone else fits(job, used_cores, used_memory):
            started.append(job)
            used_cores += job.cores
            used_memory += job.memory
        elif not passed_over:
            passed_over = True
            active: list[Claim] = [*running, *started]
            ahead = [a for a in active if a.rank < job.rank or 0 < a.started < job.queued]
            if not ahead or fits(job, sum(a.cores for a in ahead), sum(a.memory for a in ahead)):
                break
    return started


def to_stop(used: dict[C, int], stoppable: Sequence[C], memory: float) -> list[C]:
    """The youngest jobs that must go for the rest to fit. The oldest always stays."""
    oldest = min(used, key=lambda job: job.started, default=None)
    total = sum(used.values())
    stopped = []
    for job in sorted(stoppable, key=lambda job: -job.started):
        if total > memory and job is not oldest:
            stopped.append(job)
            total -= used[job]
    return stopped
