"""The state of a running build: which steps wait, which run, and what has been recorded."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import psutil

from kernshard.core.machine import usable_cores
from kernshard.core.records import Job, Outcome
from kernshard.driver.steps import HOST, PREPROCESS, QUERY, WHOLE, Step
from kernshard.gate.caches import Caches
from kernshard.gate.client import kill_group
from kernshard.gate.estimates import Estimator
from kernshard.gate.ledger import Entry, Ledger
from kernshard.gate.policy import Claim, admit, to_stop
from kernshard.gate.sampler import Sampler
from kernshard.gate.ticket import OpenJob, Ticket, is_measurable
from kernshard.gate.work import Work

_MOST_KILLS = 3
_ROOM_AFTER_STOP = 1.25
# When a build tool starts many commands at once they arrive in no order, so wait for them all.
_QUIET_SECONDS = 0.03
_LONGEST_SETTLING = 1.0
# For the build tool to print a failure, before it learns that the rest are cancelled.
_PRINTING_SECONDS = 0.3
_FEW_JOBS = 4
_UP_TO_CICC = {QUERY, PREPROCESS, "cudafe++", "cicc", WHOLE}


class QueueCancelledError(Exception):
    """Another command has failed, so a step that waits will not run."""


class Scheduler:
    def __init__(
        self,
        jobs: int,
        budget: int | None,
        free_memory: Callable[[], int],
        estimator: Estimator,
        ledger: Ledger,
        caches: Caches,
        keep_going: bool,
    ) -> None:
        self.jobs = jobs
        self.open_jobs: list[OpenJob] = []
        self.waiting: list[Ticket] = []
        self.running: list[Ticket] = []
        self.records: list[Job] = []
        self.memory: list[tuple[float, int]] = []
        self.estimator = estimator
        self.on_idle: Callable[[Work], None] = lambda _: None
        """Called when the only command there is has ended, before the build tool learns of it."""
        self.on_change: Callable[[], None] = lambda: None
        """Called when `admit` may have something to do."""
        self._budget = budget or math.inf
        self._free_memory = free_memory
        self._ledger = ledger
        self._cores = usable_cores()
        self._caches = caches
        self._keep_going = keep_going
        self._failed_at: float | None = None
        self._sampler = Sampler()
        self._origin = time.monotonic()
        self._starving_since: float | None = None
        self.capacity = int(min(self._budget, free_memory()))
        self.first_capacity = self.capacity

    def now(self) -> float:
        return time.monotonic() - self._origin

    @property
    def used(self) -> int:
        return sum(ticket.usage.now for ticket in self.running)

    def open(self, work: Work, order: int) -> OpenJob:
        self.open_jobs.append(OpenJob(work, 0 if work.leads else order, self.now()))
        if work.place is not None:
            self._put_longest_first(work.library)
        return self.open_jobs[-1]

    def _put_longest_first(self, library: str) -> None:
        """The build tool offers shards in the order of the link, so those that wait swap turns."""
        places = {
            job: job.work.place
            for job in self.open_jobs
            if job.work.library == library and job.work.place is not None
            if job.started is None and not job.work.leads
        }
        turns = sorted(job.order for job in places)
        for job, turn in zip(sorted(places, key=places.__getitem__), turns, strict=True):
            job.order = turn

    def close(self, job: OpenJob, outcome: Outcome) -> Job | None:
        """Its row in the report, unless it never started."""
        self.open_jobs.remove(job)
        self.on_change()
        if outcome == "failed" and not self._keep_going:
            self._failed_at = self.now()
        if job.started is None and outcome != "failed":
            return None
        self.records.append(job.record(outcome, self.now(), job.ended))
        return self.records[-1]

    def enqueue(self, job: OpenJob, step: Step, at_least: int = 0, kills: int = 0) -> Ticket:
        remote = self._caches.has_cluster(job.work) and not is_measurable(job.work, step)
        cores = step.cores
        if self._caches.cluster_cores:  # `jobs` counts the cluster's cores, and this runs on ours
            cores *= max(self.jobs // self._cores, 1)
        ticket = Ticket(
            rank=(),
            queued=self.now(),
            cores=1 if remote else min(cores, self.jobs),
            job=job,
            step=step,
            admitted=asyncio.get_running_loop().create_future(),
            remote=remote,
            at_least=at_least,
            kills=kills,
        )
        self.waiting.append(ticket)
        job.tickets += 1
        self.on_change()
        return ticket

    def started(self, ticket: Ticket, group: int) -> None:
        ticket.group = group
        with suppress(psutil.Error):
            ticket.created = psutil.Process(group).create_time()

    def ended(self, ticket: Ticket, status: int, starved: bool) -> Ticket | None:
        """The step's next ticket, if it has to run again."""
        self._retire(ticket)
        job, peak = ticket.job, ticket.usage.peak
        kills = ticket.kills
        outcome: Outcome
        if status and ticket.stopping:
            # Those that it made way for may still be growing, so it must not come straight back.
            rest = sum(max(other.memory, other.usage.peak) for other in self.running)
            outcome, needs = "stopped", max(int(peak * _ROOM_AFTER_STOP), self.capacity - rest + 1)
        elif starved and job.work.repeatable and kills < _MOST_KILLS:
            kills += 1
            alone = self.capacity if kills == _MOST_KILLS else 0
            outcome, needs = "killed", max(2 * max(peak, ticket.memory), alone)
        else:
            job.ended.append(ticket)
            return None
        self.records.append(job.record(outcome, ticket.finished, [ticket]))
        return self.enqueue(job, ticket.step, max(ticket.at_least, needs), kills)

    def withdraw(self, ticket: Ticket) -> None:
        """End a step that is no longer wanted, if it has not ended."""
        if ticket in self.waiting:
            self.waiting.remove(ticket)
            ticket.job.tickets -= 1
        elif ticket in self.running:
            if ticket.group:
                kill_group(ticket.group)
            self._retire(ticket)
            ticket.job.ended.append(ticket)

    def sample(self) -> None:
        """Measure the running steps, and stop the youngest if they are over the budget."""
        self._sampler.sample({t.group: t.usage for t in self.running if t.group})
        self.memory.append((round(self.now(), 2), self.used))
        self.capacity = int(min(self._budget, self._free_memory() + self.used))
        by_job: Counter[OpenJob] = Counter()
        for ticket in self.running:
            by_job[ticket.job] += ticket.usage.now
            ticket.job.peak = max(ticket.job.peak, by_job[ticket.job])

        staying = {t: t.usage.now for t in self.running if not t.stopping}
        compiling = (t for t in staying if t.job.work.kind == "compile")
        stoppable = [ticket for ticket in compiling if ticket.group and ticket.is_measurable]
        for ticket in to_stop(staying, stoppable, self.capacity):
            ticket.stopping = True
            kill_group(ticket.group)

    @property
    def is_settling(self) -> bool:
        """Whether more commands may be about to arrive, while nothing runs yet."""
        if any(job.started is not None for job in self.open_jobs):
            return False
        now = self.now()
        arrivals = [job.queued for job in self.open_jobs if job.work.kind == "compile"] or [-1.0]
        return now - max(arrivals) < _QUIET_SECONDS and now - min(arrivals) < _LONGEST_SETTLING

    def admit(self) -> None:
        """Start what fits, beside what the machine's other builds have been promised."""
        kept = [Claim(rank=(), queued=0.0) for job in self.open_jobs if self._keeps_its_core(job)]
        active = [*self.running, *kept]
        has_room = sum(claim.cores for claim in active) < self.jobs and not self.is_settling
        may_start = not self._winding_down() and has_room and self.waiting
        with self._ledger.turn():
            if may_start:
                self._rank()
                self._estimate()
                others = self._ledger.others()
                free = self._free_memory() + self.used - sum(other.promised for other in others)
                alone = self._may_exceed(others, free)
                for ticket in admit(
                    self.waiting, active, self.jobs, min(self._budget, free), alone
                ):
                    self._start(ticket)
            self._ledger.write(self._entry(is_active=bool(self.running or kept)))

    def _keeps_its_core(self, job: OpenJob) -> bool:
        """Between two steps, so that no lesser job takes it. Among many, another is soon free."""
        return job.is_between_steps and (job.work.is_cuda or self.jobs <= _FEW_JOBS)

    def _rank(self) -> None:
        """Jobs go longest first, after those of unknown length, and what has begun goes on.

        Near the end every cicc goes first, and until another command arrives, each CUDA file's
        host compiler goes last. Short steps then fill the cores, and no file finishes alone.
        """
        long_ones = [t for t in self.waiting if t.job.work.is_cuda and t.step.tool in _UP_TO_CICC]
        is_near_end = len(long_ones) <= 2 * self.jobs
        last_arrival = self.open_jobs[-1].queued
        for ticket in self.waiting:
            job, has_begun = ticket.job, ticket.job.started is not None
            if has_begun and not job.work.is_cuda:
                level = 0
            elif job.work.kind != "compile":  # others wait for these
                level = 1
            elif ticket in long_ones if is_near_end else has_begun:
                level = 2
            else:
                is_last = has_begun and ticket.step.tool == HOST and ticket.queued > last_arrival
                level = 4 if is_last else 3
            job.expected_seconds = self.estimator.seconds(job.work)
            length = job.expected_seconds or math.inf
            ticket.rank = (level, -length, job.order, ticket.queued)

    def _estimate(self) -> None:
        growing = [(t.job.work, t.step, t.usage.peak // t.step.cores) for t in self.running]
        for ticket in (*self.running, *self.waiting):
            work, step = ticket.job.work, ticket.step
            each = 0 if ticket.remote else self.estimator.core_bytes(work, step, growing)
            ticket.memory = max(each * step.cores, ticket.at_least, ticket.usage.peak)

    def _winding_down(self) -> bool:
        """After a failure the build tool waits for all it started, so the queue is cancelled."""
        if self._failed_at is None:
            return False
        is_quiet = not self.running and not any(job.is_between_steps for job in self.open_jobs)
        if is_quiet and self.now() > self._failed_at + _PRINTING_SECONDS:
            for ticket in self.waiting:
                if not ticket.admitted.done():
                    ticket.admitted.set_exception(QueueCancelledError())
            self._failed_at = self._failed_at if self.waiting else None
        return True

    def _may_exceed(self, others: list[Entry], free: int) -> bool:
        """Whether the first in line may run alone, though it is too large."""
        if min(self.waiting, key=lambda ticket: ticket.rank).memory <= free:
            return True
        since = self._starving_since or math.inf
        return not any(o.busy or (o.starving_since or math.inf) < since for o in others)

    def _entry(self, is_active: bool) -> Entry:
        promised = sum(max(ticket.memory - ticket.usage.now, 0) for ticket in self.running)
        if self.waiting and not is_active:
            self._starving_since = self._starving_since or time.time()
            promised = min(self.waiting, key=lambda ticket: ticket.rank).memory
        else:
            self._starving_since = None
        # A custom command may be waiting for a build of its own, which must not wait for it.
        ours = [ticket for ticket in self.running if ticket.job.work.kind != "custom"]
        groups = [(ticket.group, ticket.created) for ticket in ours if ticket.group]
        return Entry(promised, groups, bool(ours), self._starving_since)

    def _start(self, ticket: Ticket) -> None:
        if not ticket.admitted.done():  # else it is about to be withdrawn
            self.waiting.remove(ticket)
            self.running.append(ticket)
            ticket.started = self.now()
            ticket.job.started = ticket.job.started or ticket.started
            ticket.admitted.set_result(None)

    def _retire(self, ticket: Ticket) -> None:
        self.running.remove(ticket)
        ticket.job.tickets -= 1
        ticket.finished = self.now()
        self.on_change()
