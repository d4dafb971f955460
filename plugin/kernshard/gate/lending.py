"""Lends the cores that no job has claimed to the shards that are still compiling.

From CUDA 13 on, nvcc takes a token from a pipe for each step that it runs beside its first, as
under GNU Make, so a core can help at any time. An older nvcc has the plan's threads.

Each shard has a pipe of its own, and keeps what it is lent: an nvcc that loses the race for a
token never exits until it has got another.
"""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernshard.core.errors import KernshardError
from kernshard.core.records import Tool
from kernshard.driver.flags import THREAD_OPTIONS
from kernshard.driver.toolchain.nvcc import inspect_nvcc
from kernshard.gate.ticket import Ticket
from kernshard.gate.work import Work

# ptxas takes one kernel at a time, so its memory shows early.
_SETTLED_SECONDS = 1.0
_PTXAS_MARGIN = 1.5


class _Rest(NamedTuple):
    """What a shard has left of cicc and ptxas."""

    seconds: float
    chain: float
    """Of one cicc and the ptxas that waits for it, which no further core shortens."""


def can_borrow(work: Work) -> bool:
    """Threads that the plan counts on are reserved instead."""
    if not work.shard or work.threads - work.shard.spare_threads > 1:
        return False
    if work.most_threads < 2 or not work.measurable:
        return False
    return any(_has_jobserver(word) for word in work.command if word.endswith("/nvcc"))


def open_threads(ticket: Ticket) -> dict[str, str]:
    """The environment that tells a job that starts about its threads."""
    if not ticket.borrows:
        return {THREAD_OPTIONS: f"--threads={ticket.threads}"} if ticket.most_threads else {}
    # One descriptor for both ends, since hundreds of jobs may run under a limit of 1,024.
    ends = os.pipe()
    ticket.pipe = os.open(f"/proc/self/fd/{ends[0]}", os.O_RDWR)
    for end in ends:
        os.close(end)
    return {
        THREAD_OPTIONS: f"--threads={ticket.most_threads} --jobserver",
        "MAKEFLAGS": f"--jobserver-auth=fifo:/proc/{os.getpid()}/fd/{ticket.pipe}",
    }


def close_threads(ticket: Ticket) -> None:
    if ticket.pipe:
        os.close(ticket.pipe)
    ticket.pipe, ticket.borrowed, ticket.borrowed_bytes = 0, 0, 0
    ticket.borrowed_early = False


def lend(running: Sequence[Ticket], cores: int, memory: float) -> None:
    """Give out what `running` leaves of the cores and the memory, to the longest jobs first."""
    idle = cores - sum(ticket.cores + ticket.borrowed for ticket in running)
    for _ in range(idle):
        room = _room(running, memory)
        hungry = [t for t in running if wants_help(t) and _further_bytes(t) <= room]
        if not hungry:
            return
        _give(max(hungry, key=_seconds_a_thread))


def lagging(running: Sequence[Ticket]) -> Ticket | None:
    """The shard that would end after the next core falls idle, even if it had that core now."""
    if any(ticket.borrowed_early for ticket in running):
        return None
    rests = {t: rest for t in running if (rest := _rest(t))}
    last = max(rests, key=lambda t: rests[t].seconds / (1 + t.borrowed), default=None)
    if last is None or not wants_help(last):
        return None
    soonest = min((rests[t].seconds for t in rests if t is not last), default=math.inf)
    rest = rests[last]
    return last if soonest < max(rest.seconds / (2 + last.borrowed), rest.chain) else None


def lend_early(ticket: Ticket, running: Sequence[Ticket], memory: float) -> None:
    """A core that comes only when it is idle is often too late: the last steps cannot share it."""
    if _further_bytes(ticket) <= _room(running, memory):
        _give(ticket)
        ticket.borrowed_early = True


def _room(running: Sequence[Ticket], memory: float) -> float:
    return max(memory - sum(ticket.memory for ticket in running), 0)


def _give(ticket: Ticket) -> None:
    """A core, and the memory that goes with it."""
    os.write(ticket.pipe, b"+")
    size = _further_bytes(ticket)
    ticket.borrowed += 1
    ticket.borrowed_bytes += size
    ticket.memory += size


def wants_help(ticket: Ticket) -> bool:
    """With one tier, only ptxas has steps that can run side by side."""
    if not ticket.pipe:
        return False
    tiers, cubins = _steps(ticket)
    begun = len(_seen(ticket, "ptxas"))
    return 1 + ticket.borrowed < (cubins if begun else tiers) and begun < max(cubins, 1)


def _further_bytes(ticket: Ticket) -> int:
    """What one more thread needs. Once cicc is done, its room often holds every ptxas."""
    ptxas = _seen(ticket, "ptxas")
    is_known = len(ptxas) > 1 or any(tool.cpu_seconds >= _SETTLED_SECONDS for tool in ptxas)
    if not is_known or len(_seen(ticket, "cicc")) < _steps(ticket)[0]:
        return ticket.thread_bytes
    each = int(_PTXAS_MARGIN * max(tool.peak_bytes for tool in ptxas))
    return max(each * (ticket.borrowed + 2) - ticket.memory, 0)


def _rest(ticket: Ticket) -> _Rest | None:
    """At the pace of its own earlier steps. None until a cicc and a ptxas have ended."""
    if not ticket.work.shard or len(_seen(ticket, "ptxas")) < 2 + ticket.borrowed:
        return None
    *_, latest = ticket.usage.tools.values()
    seconds = chain = 0.0
    for name, steps in zip(("cicc", "ptxas"), _steps(ticket), strict=True):
        seen = [tool.cpu_seconds for tool in _seen(ticket, name)]
        each = max(seen, default=0.0)
        left = each * max(steps - len(seen), 0)
        left += each - latest.cpu_seconds if latest.name == name else 0
        seconds, chain = seconds + left, chain + min(left, each)
    return _Rest(seconds, chain)


def _steps(ticket: Ticket) -> tuple[int, int]:
    """How often cicc and ptxas run."""
    images = (
        [text.split(",code=") for text in ticket.work.shard.gencodes] if ticket.work.shard else []
    )
    return len({tier for tier, _ in images}), sum(code.startswith("sm_") for _, code in images)


def _seen(ticket: Ticket, name: str) -> list[Tool]:
    return [tool for tool in ticket.usage.tools.values() if tool.name == name]


def _seconds_a_thread(ticket: Ticket) -> float:
    planned = ticket.work.shard.predicted_seconds if ticket.work.shard else 0.0
    return (ticket.expected_seconds or planned) / (1 + ticket.borrowed)


@cache
def _has_jobserver(nvcc: str) -> bool:
    with suppress(KernshardError, OSError):
        return inspect_nvcc(Path(nvcc)).has_jobserver
    return False
