"""Runs a build under the gate, and gives its report."""

import os
import py_compile
import signal
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import groupby
from pathlib import Path

from kernshard.gate.caches import Caches
from kernshard.gate.estimates import Estimator
from kernshard.gate.ledger import Ledger
from kernshard.gate.progress import Progress
from kernshard.gate.scheduler import Scheduler
from kernshard.gate.server import Server
from kernshard.gate.work import Describer, LibraryPlan, read_library_plan
from kernshard.launcher import client
from kernshard.machine import memory_gauge, usable_cores
from kernshard.records import VERSION, Job, Report, Status
from kernshard.spec import Spec

_MEMORY_POINTS = 1500


@dataclass(frozen=True)
class Session:
    spec: Spec
    build_dir: Path
    started: datetime
    scheduler: Scheduler
    caches: Caches
    env: dict[str, str]
    """What the build's commands need in order to find the gate."""

    def report(self, status: Status, wheel: Path | None) -> Report:
        scheduler, plans = self.scheduler, library_plans(self.build_dir)
        runs = sorted(scheduler.records, key=lambda job: job.start)
        final = [job for job in runs if job.outcome not in {"stopped", "killed"}]
        jobs = [job for job in final if job.kind == "compile"]
        peaks = [size for _, size in scheduler.memory] + [job.peak_bytes or 0 for job in runs]
        measured = all(job.peak_bytes for job in jobs if job.outcome == "done")
        keys: dict[str, list[str]] = {}
        for shard in (shard for plan in plans for shard in plan.shards):
            keys.setdefault(shard.family, []).extend(shard.key_texts)
        return Report(
            version=VERSION,
            project=self.spec.file.parent.name,
            started=self.started.isoformat(timespec="seconds"),
            status=status,
            wall_seconds=round(scheduler.now(), 3),
            job_limit=scheduler.jobs,
            cores=self.caches.cluster_cores or usable_cores(),
            memory_budget=scheduler.first_capacity,
            peak_bytes=max(peaks, default=0) if measured else None,
            wheel_bytes=wheel.stat().st_size if wheel else None,
            targets=list(dict.fromkeys(target for plan in plans for target in plan.targets)),
            tiered_families=sorted({name for plan in plans for name in plan.tiered_families}),
            shard_counts=dict(Counter(shard.family for plan in plans for shard in plan.shards)),
            keys=keys,
            notes=[
                *dict.fromkeys(n for plan in plans for n in plan.warnings),
                *self.caches.account(jobs),
            ],
            budgets=self.spec.budgets,
            jobs=jobs,
            steps=_merged([job for job in final if job.kind != "compile"]),
            abandoned=[job for job in runs if job.outcome in {"stopped", "killed"}],
            memory=_thinned(scheduler.memory) if measured else [],
        )


@contextmanager
def gated(
    spec: Spec,
    build_dir: Path,
    history: Path,
    env: Mapping[str, str],
    keep_going: bool,
    quiet: bool = False,
    on_first_job: Callable[[], None] = lambda: None,
) -> Iterator[Session]:
    settings = spec.settings
    with ExitStack() as stack:
        # A compiler that is killed leaves its temporary files behind.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="kernshard-", ignore_cleanup_errors=True)
        )

        caches = Caches(build_dir, {"source": spec.file.parent, "python": Path(sys.prefix)})
        estimator = Estimator(history)
        stack.callback(estimator.save)
        ledger = stack.enter_context(closing(Ledger()))
        scheduler = Scheduler(
            settings.job_count,
            settings.memory_bytes,
            memory_gauge(),
            estimator,
            ledger,
            caches,
            scratch,
            keep_going,
        )
        describer = Describer(spec.file.parent, build_dir, usable_cores(), env)
        progress = Progress(
            scheduler, lambda: [s for p in library_plans(build_dir) for s in p.shards]
        )
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, signal.default_int_handler)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        server = stack.enter_context(
            Server(scheduler, describer, (lambda: None) if quiet else progress.tick, on_first_job)
        )
        variables = {
            client.ADDRESS: server.address,
            "_KERNSHARD_PYTHON": sys.executable,
            # Python would compile a script anew for every command.
            "_KERNSHARD_CLIENT": str(py_compile.compile(client.__file__, f"{scratch}/client.pyc")),
        }
        yield Session(spec, build_dir, datetime.now(timezone.utc), scheduler, caches, variables)


def library_plans(build_dir: Path) -> list[LibraryPlan]:
    index = build_dir / "kernshard/libraries.txt"
    folders = os.fsdecode(index.read_bytes()).splitlines() if index.is_file() else []
    return [read_library_plan(Path(folder)) for folder in folders if folder]


def _merged(steps: list[Job]) -> list[Job]:
    """One row for a static library, which takes three commands."""
    merged = []
    for _, same in groupby(sorted(steps, key=lambda s: s.source), lambda s: (s.source, s.kind)):
        first, *rest = same
        for step in rest:
            if step.kind == "link" and step.start - first.end < 0.1:
                first.end, first.outcome, first.output_bytes = (
                    step.end,
                    step.outcome,
                    step.output_bytes,
                )
                first.cpu_seconds = (first.cpu_seconds or 0) + (step.cpu_seconds or 0)
                first.peak_bytes = max(first.peak_bytes or 0, step.peak_bytes or 0)
            else:
                merged.append(first)
                first = step
        merged.append(first)
    return sorted(merged, key=lambda step: step.start)


def _thinned(samples: list[tuple[float, int]]) -> list[tuple[float, int]]:
    """Fewer samples, with every peak still among them."""
    stride = len(samples) // _MEMORY_POINTS + 1
    chunks = (samples[start : start + stride] for start in range(0, len(samples), stride))
    return [max(chunk, key=lambda sample: sample[1]) for chunk in chunks]
