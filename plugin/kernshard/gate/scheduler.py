"""The state of a running build: who waits, who runs, and what has been recorded."""

import math
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from kernshard.core.machine import usable_cores
from kernshard.core.records import Job, Outcome
from kernshard.gate.caches import Caches
from kernshard.gate.client import CANCEL, kill_group, send
from kernshard.gate.estimates import Estimator
from kernshard.gate.ledger import Entry, Ledger
from kernshard.gate.lending import (
    can_borrow,
    close_threads,
    lagging,
    lend,
    lend_early,
    open_threads,
    wants_help,
)
from kernshard.gate.outputs import Digests, dependencies, fingerprint
from kernshard.gate.policy import admit, to_stop
from kernshard.gate.sampler import Sampler, Usage
from kernshard.gate.ticket import Ticket
from kernshard.gate.work import Work

_MOST_KILLS = 3
_ROOM_AFTER_STOP = 1.25
# When a build tool starts many commands at once they arrive in no order, so wait for them all.
_QUIET_SECONDS = 0.03
_LONGEST_SETTLING = 1.0
# For the build tool to start the next command, before a core counts as idle.
_HANDOVER_SECONDS = 0.25
# For the build tool to print a failure, before it learns that the rest are cancelled.
_PRINTING_SECONDS = 0.3


class Scheduler:
    def __init__(
        self,
        jobs: int,
        budget: int | None,
        free_memory: Callable[[], int],
        estimator: Estimator,
        ledger: Ledger,
        caches: Caches,
        scratch: str,
        keep_going: bool,
    ) -> None:
        self.jobs = jobs
        self.waiting: list[Ticket] = []
        self.running: list[Ticket] = []
        self.records: list[Job] = []
        self.memory: list[tuple[float, int]] = []
        self.on_idle: Callable[[Work], None] = lambda _: None
        """Called when the only command there is has ended, before the build tool learns of it."""
        self._budget = budget or math.inf
        self._free_memory = free_memory
        self.estimator = estimator
        self._ledger = ledger
        self._cores = usable_cores()
        self._caches = caches
        self._scratch = scratch
        self._keep_going = keep_going
        self._failed_at: float | None = None
        self._sampler = Sampler()
        self._digests = Digests()
        self._origin = time.monotonic()
        self._starving_since: float | None = None
        self.capacity = int(min(self._budget, free_memory()))
        self.first_capacity = self.capacity

    def now(self) -> float:
        return time.monotonic() - self._origin

    @property
    def used(self) -> int:
        return sum(ticket.usage.now for ticket in self.running)

    def enqueue(self, work: Work, connection: socket.socket, order: int) -> Ticket:
        remote = self._caches.is_remote(work)
        cores = 1 if work.shard and work.shard.oversubscribed else work.threads
        if self._caches.cluster_cores:  # `jobs` counts the cluster's cores, and this runs on ours
            cores *= max(self.jobs // self._cores, 1)
        ticket = Ticket(
            rank=(-math.inf, 0 if work.leads else order),
            queued=self.now(),
            cores=1 if remote else min(cores, self.jobs),
            remote=remote,
            threads=work.threads,
            most_threads=work.most_threads,
            usage=Usage(work.is_cuda),
            work=work,
            connection=connection,
        )
        ticket.expect(self.estimator.seconds(work))
        if can_borrow(work):
            ticket.narrow(1)
            ticket.borrows = True
        self.waiting.append(ticket)
        return ticket

    def started(self, ticket: Ticket, group: int) -> None:
        ticket.group = group
        with suppress(psutil.Error):
            ticket.created = psutil.Process(group).create_time()

    def ended(
        self, ticket: Ticket, status: int, starved: bool, cached: bool, cpu: float, largest: int
    ) -> None:
        """`largest` is the peak of its largest process, which sampling may have missed."""
        work, usage = ticket.work, ticket.usage
        usage.peak, usage.largest = max(usage.peak, largest), max(usage.largest, largest)
        if status and ticket.stopping:
            self._requeue(ticket, "stopped", cpu, int(usage.peak * _ROOM_AFTER_STOP))
        elif starved and work.repeatable and ticket.kills < _MOST_KILLS:
            ticket.kills += 1
            alone = self.capacity if ticket.kills == _MOST_KILLS else 0
            self._requeue(ticket, "killed", cpu, max(2 * max(usage.peak, ticket.memory), alone))
        else:
            job = self._retire(ticket, "failed" if status else "done", cpu, cached)
            if status and not self._keep_going:
                self._failed_at = self.now()
            if not status and work.kind == "compile":
                job.fingerprint = fingerprint(work, dependencies(work), self._digests)
            if not status and not cached and work.measurable:
                # The help that it had this time must not make it look short.
                seconds = max(job.seconds, cpu) if ticket.borrows else job.seconds
                self.estimator.learn(work, seconds, ticket.measured_thread_bytes)
            if not self.running and not self.waiting:
                self.on_idle(work)
            with suppress(OSError):
                send(ticket.connection, None)

    def lost(self, ticket: Ticket) -> None:
        """Its launcher has gone, or the build is over."""
        if ticket in self.waiting:
            self.waiting.remove(ticket)
        elif ticket in self.running:
            if ticket.group:
                kill_group(ticket.group)
                if ticket.work.kind != "custom":
                    with suppress(OSError):  # Make would trust a file that is half written
                        ticket.work.output.unlink()
            self._retire(ticket, "interrupted", None)

    def sample(self) -> None:
        """Measure the running jobs, and stop the youngest if they are over the budget."""
        self._reap_custom_commands()
        self._sampler.sample({t.group: t.usage for t in self.running if t.group})
        self.memory.append((round(self.now(), 2), self.used))
        self.capacity = int(min(self._budget, self._free_memory() + self.used))

        staying = {t: t.usage.now for t in self.running if not t.stopping}
        stoppable = [
            t for t in staying if t.work.kind == "compile" and t.group and t.work.measurable
        ]
        stopped = to_stop(staying, stoppable, self.capacity)
        if len(self.running) == 1 and self.used > self.capacity:
            stopped = [ticket for ticket in stoppable if self._could_narrow(ticket)]
        for ticket in stopped:
            ticket.stopping = True
            kill_group(ticket.group)

    def _could_narrow(self, ticket: Ticket) -> bool:
        """Whether it would need less memory with one thread."""
        return ticket.most_threads > 1 and ticket.usage.now > ticket.measured_thread_bytes

    @property
    def must_poll(self) -> bool:
        """Whether a job may become able to start without any launcher saying so."""
        return bool(self.waiting) and (self._settling() or bool(self._custom_commands()))

    def _settling(self) -> bool:
        arrivals = [ticket.queued for ticket in self.waiting if ticket.work.kind == "compile"]
        if self.running or not arrivals:
            return False
        now = self.now()
        return now - max(arrivals) < _QUIET_SECONDS and now - min(arrivals) < _LONGEST_SETTLING

    def _custom_commands(self) -> list[Ticket]:
        return [ticket for ticket in self.running if ticket.work.kind == "custom" and ticket.group]

    def _reap_custom_commands(self) -> None:
        for ticket in self._custom_commands():
            if not psutil.pid_exists(ticket.group):
                job = self._retire(ticket, "done", None)
                self.estimator.learn(ticket.work, job.seconds, ticket.usage.peak)

    def admit(self) -> None:
        """Start what fits, beside what the machine's other builds have been promised."""
        self._reap_custom_commands()
        slots = self.jobs - sum(t.borrowed - t.borrowed_early for t in self.running)
        has_room = sum(ticket.cores for ticket in self.running) < slots and not self._settling()
        candidates = self.waiting if has_room and not self._winding_down() else []
        self._estimate(candidates)
        last = None if has_room else self._lagging()

        with self._ledger.turn():
            if candidates or last or (has_room and self._may_lend()):
                others = self._ledger.others()
                free = self._free_memory() + self.used - sum(other.promised for other in others)
                room = min(self._budget, free)
                alone = bool(candidates) and self._may_exceed(others, free)
                for ticket in admit(candidates, self.running, slots, room, alone):
                    self._start(ticket)
                if last:
                    claimed = max((ticket.memory for ticket in self.waiting), default=0)
                    lend_early(last, self.running, room - claimed)
                elif self._may_lend():
                    # Jobs that wait keep their claim on the memory, and on enough cores to start.
                    wanted = max((ticket.cores for ticket in self.waiting), default=0)
                    cores = min(self.jobs, self._cores) - wanted
                    lend(self.running, cores, 0 if self.waiting else room)
            self._ledger.write(self._entry())

    def _lagging(self) -> Ticket | None:
        """Only where `jobs` has all the cores anyway, so that a further thread takes no more."""
        if self.jobs != self._cores or any(ticket.work.is_cuda for ticket in self.waiting):
            return None
        return lagging(self.running)

    def _may_lend(self) -> bool:
        last_change = max(
            [job.end for job in self.records[-1:]] + [t.queued for t in self.running], default=0.0
        )
        is_quiet = self.now() > last_change + _HANDOVER_SECONDS
        return is_quiet and any(map(wants_help, self.running))

    def _estimate(self, candidates: list[Ticket]) -> None:
        growing = [(ticket.work, ticket.measured_thread_bytes) for ticket in self.running]
        for ticket in candidates:
            ticket.expect(self.estimator.seconds(ticket.work))
        for ticket in (*self.running, *candidates):
            each = 0 if ticket.remote else self.estimator.thread_bytes(ticket.work, growing)
            ticket.thread_bytes = max(each, ticket.measured_thread_bytes)
            if not ticket.started:
                ticket.narrow(min(self.capacity // max(each, 1), self.jobs))
            needed = each * ticket.threads + ticket.borrowed_bytes
            ticket.memory = max(needed, ticket.at_least, ticket.usage.peak)

    def _winding_down(self) -> bool:
        """After a failure the build tool waits for all it started, so the queue is cancelled."""
        if self._failed_at is None:
            return False
        if not self.running and self.now() > self._failed_at + _PRINTING_SECONDS:
            while self.waiting:
                with suppress(OSError):
                    send(self.waiting.pop().connection, CANCEL)
            self._failed_at = None
        return True

    def _may_exceed(self, others: list[Entry], free: int) -> bool:
        """Whether the first in line may run alone, though it is too large."""
        if min(self.waiting, key=lambda ticket: ticket.rank).memory <= free:
            return True
        since = self._starving_since or math.inf
        return not any(o.busy or (o.starving_since or math.inf) < since for o in others)

    def _entry(self) -> Entry:
        promised = sum(max(ticket.memory - ticket.usage.now, 0) for ticket in self.running)
        if self.waiting and not self.running:
            self._starving_since = self._starving_since or time.time()
            promised = min(self.waiting, key=lambda ticket: ticket.rank).memory
        else:
            self._starving_since = None
        # A custom command may be waiting for a build of its own, which must not wait for it.
        ours = [ticket for ticket in self.running if ticket.work.kind != "custom"]
        groups = [(ticket.group, ticket.created) for ticket in ours if ticket.group]
        return Entry(promised, groups, bool(ours), self._starving_since)

    def _start(self, ticket: Ticket) -> None:
        self.waiting.remove(ticket)
        self.running.append(ticket)
        ticket.started = self.now()
        env = self._caches.environment(ticket.work) | open_threads(ticket)
        if ticket.work.measurable:  # else the job may start a server, which outlives the folder
            env["TMPDIR"] = self._scratch
        order = (
            self._caches.command(ticket.work),
            {k.encode(): os.fsencode(v) for k, v in env.items()},
            self._scratch,
        )
        with suppress(OSError):  # a launcher that has gone is noticed on the next read
            send(ticket.connection, order)

    def _retire(
        self, ticket: Ticket, outcome: Outcome, cpu: float | None, cached: bool = False
    ) -> Job:
        self.running.remove(ticket)
        close_threads(ticket)
        self.records.append(ticket.record(outcome, self.now(), cpu, cached))
        return self.records[-1]

    def _requeue(self, ticket: Ticket, outcome: Outcome, cpu: float, at_least: int) -> None:
        self._retire(ticket, outcome, cpu)
        ticket.narrow(1)
        ticket.most_threads, ticket.borrows = min(ticket.most_threads, 1), False
        if outcome == "stopped":
            # Those that it made way for may still be growing, so it must not come straight back.
            rest = sum(max(other.memory, other.usage.peak) for other in self.running)
            at_least = max(at_least, self.capacity - rest + 1)
        ticket.at_least = max(ticket.at_least, at_least)
        ticket.queued, ticket.started = self.now(), 0.0
        ticket.stopping, ticket.group, ticket.usage = False, 0, Usage(ticket.work.is_cuda)
        self.waiting.append(ticket)
