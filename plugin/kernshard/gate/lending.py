"""Lends the cores that no job has claimed to the shards that are still compiling.

From CUDA 13 on, nvcc takes a token from a pipe for each step that it runs beside its first, as
under GNU Make, so a core helps as soon as it falls idle. An older nvcc has the plan's threads.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from kernshard.errors import KernshardError
from kernshard.flags import THREAD_OPTIONS
from kernshard.gate.ticket import Ticket
from kernshard.gate.work import Work
from kernshard.toolchain.nvcc import inspect_nvcc


class Lender:
    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._reader, False)
        self._offered = 0
        self.lent = 0
        """The tokens that were in use at the last `withdraw`."""

    def close(self) -> None:
        os.close(self._reader)
        os.close(self._writer)

    def withdraw(self, running: Sequence[Ticket]) -> None:
        """Take back the tokens that are not in use."""
        unused = b""
        with suppress(BlockingIOError):
            unused = os.read(self._reader, 1 << 16)
        most = sum(ticket.most_threads - 1 for ticket in running if ticket.borrows)
        self.lent = max(min(self.lent + self._offered - len(unused), most), 0)
        self._offered = 0

    def write_off(self) -> None:
        """A compiler that is killed returns nothing, and nothing says how much it held."""
        self.lent = self._offered = 0

    def lent_bytes(self, running: Sequence[Ticket]) -> int:
        return self.lent * _bytes_a_token(running)

    def offer(self, running: Sequence[Ticket], cores: int, memory: float) -> None:
        """Put out a token for each core that is idle, as far as the memory goes."""
        if each := _bytes_a_token(running):
            idle = cores - sum(ticket.cores for ticket in running)
            room = memory - sum(ticket.memory for ticket in running)
            self._offered = max(min(idle, int(room // each)) - self.lent, 0)
            os.write(self._writer, b"+" * self._offered)

    def environment(self, ticket: Ticket) -> dict[str, str]:
        if ticket.borrows:
            return {
                THREAD_OPTIONS: f"--threads={ticket.most_threads} --jobserver",
                "MAKEFLAGS": f"--jobserver-auth=fifo:/proc/{os.getpid()}/fd/{self._reader}",
            }
        return {THREAD_OPTIONS: f"--threads={ticket.threads}"} if ticket.most_threads else {}


def can_borrow(work: Work) -> bool:
    """Threads that the plan counts on are reserved instead."""
    if not work.shard or work.threads - work.shard.spare_threads > 1:
        return False
    if work.most_threads < 2 or not work.measurable:
        return False
    return any(_has_jobserver(word) for word in work.command if word.endswith("/nvcc"))


@cache
def _has_jobserver(nvcc: str) -> bool:
    with suppress(KernshardError, OSError):
        return inspect_nvcc(Path(nvcc)).has_jobserver
    return False


def _bytes_a_token(running: Sequence[Ticket]) -> int:
    return max((ticket.thread_bytes for ticket in running if ticket.borrows), default=0)
