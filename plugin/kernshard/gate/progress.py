"""Tells the person at the terminal how far a long build is."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from kernshard.core.planned import PlannedShard
from kernshard.core.units import count, format_seconds, format_size
from kernshard.gate.scheduler import Scheduler

_FIRST_ON_TERMINAL_SECONDS = 3.0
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
        self._due = _FIRST_ON_TERMINAL_SECONDS if self._has_terminal else _LOG_SECONDS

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
    jobs = scheduler.open_jobs
    met = {job.shard for job in finished} | {job.work.shard.name for job in jobs if job.work.shard}
    # The build tool keeps the queue full. If it is short, the shards not met are up to date.
    unmet = [s for s in shards if s.name not in met] if len(jobs) >= 2 * scheduler.jobs else []
    left = len(unmet) + sum(bool(job.work.shard) for job in jobs)
    done = (
        f"{len(shards) - left} of {count(len(shards), 'shard')}"
        if shards
        else count(len(finished), "file")
    )

    predicted = {shard.name: shard.predicted_seconds for shard in shards}
    compiled = [job for job in finished if not job.cached and not job.reused]
    timed = [(j.busy_seconds, predicted[j.shard]) for j in compiled if j.shard in predicted]
    pace = sum(t for t, _ in timed) / (sum(p for _, p in timed) or 1.0) if timed else 1.0
    plain = [job.busy_seconds for job in compiled if not job.shard]
    typical = sum(plain) / len(plain) if plain else 0.0

    rest = [shard.predicted_seconds * pace for shard in unmet]
    for job in jobs:
        guess = job.work.shard.predicted_seconds * pace if job.work.shard else typical
        running = sum(scheduler.now() - t.started for t in scheduler.running if t.job is job)
        rest.append(max((job.expected_seconds or guess) - job.seconds_done - running, 0.0))
    seconds = sum(rest) / max(len(scheduler.running), 1)
    measured = any(job.expected_seconds for job in jobs) or any(s.predicted_bytes for s in shards)
    if (not compiled and not measured) or not (shards or seconds):
        forecast = "time left not known yet"
    else:
        forecast = f"{'about' if shards else 'at least'} {format_seconds(seconds)} left"
    memory = f"{format_size(scheduler.used)} of {format_size(scheduler.capacity)}"
    return f"kernshard: {done} done, {len(scheduler.running)} running in {memory}, {forecast}"
