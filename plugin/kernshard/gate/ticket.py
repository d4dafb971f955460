"""A job and its steps on their way through the gate."""

import asyncio
from dataclasses import dataclass, field

from kernshard.core.records import Job, Outcome, Tool
from kernshard.driver.steps import JOIN, PREPROCESS, QUERY, Step
from kernshard.gate.policy import Claim
from kernshard.gate.sampler import Usage
from kernshard.gate.work import Work

_SERVER_BACKED = {"sccache", "distcc", "icecc"}
_ALWAYS_LOCAL = {QUERY, PREPROCESS, JOIN, "fatbinary"}


@dataclass(eq=False)
class OpenJob:
    """A command that has come to the gate, and has not ended."""

    work: Work
    order: int
    """Its place in the build tool's order."""
    queued: float
    expected_seconds: float | None = None
    """Of all its steps, one after the other."""
    started: float | None = None
    tickets: int = 0
    """How many of its steps wait or run."""
    ended: list["Ticket"] = field(default_factory=list)
    """The steps that ran to their end."""
    peak: int = 0
    """Of its steps together."""

    @property
    def is_between_steps(self) -> bool:
        """The gate is then working for it: reading what a step wrote, or asking the store."""
        return self.started is not None and not self.tickets

    @property
    def seconds_done(self) -> float:
        return sum(ticket.finished - ticket.started for ticket in self.ended)

    def record(self, outcome: Outcome, end: float, tickets: list["Ticket"]) -> Job:
        """The report's row for these steps of it."""
        work, is_measured = self.work, all(ticket.is_measurable for ticket in tickets)
        cpu = [ticket.cpu for ticket in tickets if ticket.cpu is not None]
        peak = max([self.peak, *(ticket.usage.peak for ticket in tickets)])
        is_listed = work.kind == "compile" and is_measured
        return Job(
            source=work.source,
            start=round(min((ticket.started for ticket in tickets), default=end), 3),
            end=round(end, 3),
            cpu_seconds=round(sum(cpu), 3) if is_measured and len(cpu) == len(tickets) else None,
            peak_bytes=peak or None if is_measured else None,
            queued=round(min((ticket.queued for ticket in tickets), default=end), 3),
            kind=work.kind,
            outcome=outcome,
            library=work.library,
            family=work.shard.family if work.shard else None,
            shard=work.shard.name if work.shard else None,
            cores=max((ticket.step.cores for ticket in tickets), default=1),
            tools=[t.tool() for t in tickets if is_listed and t.step.tool != QUERY],
        )


@dataclass(eq=False, kw_only=True)
class Ticket(Claim):
    """One run of a step."""

    job: OpenJob
    step: Step
    admitted: asyncio.Future[None]
    remote: bool
    at_least: int = 0
    """Bytes that earlier runs of it have shown to be too few."""
    kills: int = 0
    stopping: bool = False
    group: int = 0
    created: float = 0.0
    usage: Usage = field(default_factory=Usage)
    finished: float = 0.0
    cpu: float | None = None

    @property
    def is_measurable(self) -> bool:
        return is_measurable(self.job.work, self.step)

    def tool(self) -> Tool:
        times = (round(time, 3) for time in (self.queued, self.started, self.finished))
        cpu = round(self.cpu or 0.0, 3)
        return Tool(self.step.tool, self.step.arch, cpu, self.usage.peak, *times)


def is_measurable(work: Work, step: Step) -> bool:
    """False if a server does the work, out of the client's sight."""
    return work.command.cache not in _SERVER_BACKED or step.tool in _ALWAYS_LOCAL
