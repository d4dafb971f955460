"""One command's way through the gate."""

import socket
from contextlib import suppress
from dataclasses import dataclass

from kernshard.core.records import Job, Outcome
from kernshard.core.units import MIB
from kernshard.gate.outputs import image_bytes
from kernshard.gate.policy import Claim
from kernshard.gate.sampler import Usage
from kernshard.gate.work import Work

# The launchers, nvcc itself and a shell, which last while the tools come and go.
_DRIVER_BYTES = 64 * MIB


@dataclass(eq=False, kw_only=True)
class Ticket(Claim):
    work: Work
    connection: socket.socket
    expected_seconds: float | None = None
    remote: bool
    threads: int
    most_threads: int
    """How many the gate may give it; 0 if their number is fixed."""
    borrows: bool = False
    """Whether it takes idle cores as it goes."""
    borrowed: int = 0
    borrowed_bytes: int = 0
    borrowed_early: bool = False
    """Whether one of those cores was still busy."""
    pipe: int = 0
    """Through which it borrows, while it runs."""
    thread_bytes: int = 0
    at_least: int = 0
    """Bytes that earlier runs of it have shown to be too few."""
    kills: int = 0
    stopping: bool = False
    group: int = 0
    created: float = 0.0
    usage: Usage

    @property
    def measured_thread_bytes(self) -> int:
        """Where threads come and go, the largest process tells more than their sum."""
        if self.work.most_threads:
            return min(self.usage.peak, self.usage.largest + _DRIVER_BYTES)
        return self.usage.peak // self.threads

    def expect(self, seconds: float | None) -> None:
        """Longest first, after the steps that others wait for and the jobs of unknown length."""
        self.expected_seconds = seconds
        if seconds is not None and self.work.kind == "compile":
            self.rank = (-seconds, self.rank[1])

    def narrow(self, threads: int) -> None:
        """Use no more threads than this, unless their number is fixed."""
        if self.most_threads:
            self.threads = max(min(self.threads, threads), 1)
            self.cores = min(self.cores, self.threads)

    def record(self, outcome: Outcome, end: float, cpu: float | None, cached: bool = False) -> Job:
        work = self.work
        job = Job(
            source=work.source,
            start=round(self.started, 3),
            end=round(end, 3),
            cpu_seconds=round(cpu, 3) if cpu is not None and work.measurable else None,
            peak_bytes=self.usage.peak or None if work.measurable else None,
            queued=round(self.queued, 3),
            kind=work.kind,
            outcome=outcome,
            library=work.library,
            family=work.shard.family if work.shard else None,
            shard=work.shard.name if work.shard else None,
            cores=self.cores,
            cached=cached,
            tools=list(self.usage.tools.values()),
        )
        if outcome == "done":
            with suppress(OSError, ValueError):  # a command need not write what it was asked to
                job.output_bytes = work.output.stat().st_size
                job.image_bytes = image_bytes(work.output) if work.is_cuda else {}
        return job
