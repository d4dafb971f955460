"""Who may start, and who must stop. Pure, so that a report can replay a build with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

LOOKAHEAD = 32
"""How many commands the build tool may start beyond `jobs`, for the gate to choose among."""


@dataclass(eq=False, kw_only=True)
class Claim:
    """What a job needs."""

    rank: tuple[float, int]
    """Lowest first."""
    queued: float
    cores: int = 1
    memory: int = 0
    started: float = 0.0


C = TypeVar("C", bound=Claim)


def admit(
    waiting: Sequence[C], running: Sequence[C], cores: int, memory: float, may_exceed: bool = True
) -> list[C]:
    """The waiting jobs that start now.

    Jobs start in order of rank. When one does not fit, later ones may use the room, but only as
    long as it would not fit without them either. So no core idles early, and no job starves.
    A job that is larger than everything runs alone, if `may_exceed`.
    """

    def fits(job: Claim, beside: Sequence[Claim]) -> bool:
        if not beside:
            return may_exceed or job.memory <= memory
        return (
            job.cores + sum(other.cores for other in beside) <= cores
            and job.memory + sum(other.memory for other in beside) <= memory
        )

    active = list(running)
    passed_over = False
    for job in sorted(waiting, key=lambda job: job.rank):
        if sum(other.cores for other in active) >= cores:
            break
        if fits(job, active):
            active.append(job)
        elif not passed_over:
            passed_over = True
            ahead = [a for a in active if a.rank < job.rank or 0 < a.started < job.queued]
            if not ahead or fits(job, ahead):
                break
    return active[len(running) :]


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
