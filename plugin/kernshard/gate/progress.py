"""Tells the person at the terminal how far a long build is."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from kernshard.core.planned import PlannedShard
from kernshard.core.units import count, format_seconds, format_size
from kernshard.gate.scheduler import Scheduler

_TERMINAL_SECONDS = 10.0
_LOG_SECONDS = 60.0


class Progress:
    """Writes to the terminal itself, since pip hides what a build prints."""

    def __init__(self, scheduler: Scheduler, shards: Callable[[], Sequence[PlannedShard]]) -> None:
        self._scheduler = scheduler
        self._shards = shards
        self._has_terminal = False
        with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
            self._has_terminal = os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        self._period = _TERMINAL_SECONDS if self._has_terminal else _LOG_SECONDS
        self._due = self._period

    def tick(self) -> None:
        if self._scheduler.now() < self._due or not self._scheduler.running:
            return
        self._due = self._scheduler.now() + self._period
        line = describe_progress(self._scheduler, self._shards())
        with suppress(OSError):
            if self._has_terminal:
                Path("/dev/tty").write_text(f"\r\033[K{line}\n")
            else:
                print(line, file=sys.stderr, flush=True)


def describe_progress(scheduler: Scheduler, shards: Sequence[PlannedShard]) -> str:
    finished = [job for job in scheduler.records if job.outcome == "done" and job.kind == "compile"]
    tickets = [*scheduler.running, *scheduler.waiting]
    met = {job.shard for job in finished} | {t.work.shard.name for t in tickets if t.work.shard}
    # The build tool keeps the queue full. If it is short, the shards not met are up to date.
    unmet = (
        [s for s in shards if s.name not in met] if len(scheduler.waiting) >= scheduler.jobs else []
    )
    left = len(unmet) + sum(bool(ticket.work.shard) for ticket in tickets)
    done = (
        f"{len(shards) - left} of {count(len(shards), 'shard')}"
        if shards
        else count(len(finished), "file")
    )

    predicted = {shard.name: shard.predicted_seconds for shard in shards}
    timed = [(job.seconds, predicted[job.shard]) for job in finished if job.shard in predicted]
    pace = sum(t for t, _ in timed) / (sum(p for _, p in timed) or 1.0) if timed else 1.0
    plain = [job.seconds for job in finished if not job.shard]
    typical = sum(plain) / len(plain) if plain else 0.0

    rest = [shard.predicted_seconds * pace for shard in unmet]
    for ticket in tickets:
        guess = ticket.work.shard.predicted_seconds * pace if ticket.work.shard else typical
        elapsed = scheduler.now() - ticket.started if ticket.started else 0.0
        rest.append(max((ticket.expected_seconds or guess) - elapsed, 0.0))
    seconds = max([sum(rest) / max(len(scheduler.running), 1), *rest])
    measured = any(t.expected_seconds for t in tickets) or any(s.predicted_bytes for s in shards)
    if not finished and not measured:
        forecast = "time left not known yet"
    else:
        forecast = f"{'about' if shards else 'at least'} {format_seconds(seconds)} left"
    memory = f"{format_size(scheduler.used)} of {format_size(scheduler.capacity)}"
    return f"kernshard: {done} done, {len(scheduler.running)} running in {memory}, {forecast}"
