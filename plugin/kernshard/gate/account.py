"""Turns what the gate saw of a build into its report."""

from collections import Counter
from itertools import groupby
from pathlib import Path

from kernshard.core.machine import usable_cores
from kernshard.core.planned import library_plans
from kernshard.core.records import VERSION, Job, Report, Status
from kernshard.core.units import count
from kernshard.gate.oversize import oversize_notes
from kernshard.gate.session import Session

_MEMORY_POINTS = 1500
_OPTIONS_NAMED = 3


def report_of(session: Session, status: Status, wheel: Path | None) -> Report:
    scheduler, plans = session.scheduler, library_plans(session.build_dir)
    runs = sorted(scheduler.records, key=lambda job: job.start)
    final = [job for job in runs if job.outcome not in {"stopped", "killed"}]
    jobs = [job for job in final if job.kind == "compile"]
    peaks = [size for _, size in scheduler.memory] + [job.peak_bytes or 0 for job in runs]
    measured = all(job.peak_bytes for job in jobs if job.outcome == "done")
    keys: dict[str, list[str]] = {}
    for shard in (shard for plan in plans for shard in plan.shards if shard.form == "function"):
        keys.setdefault(shard.family, []).extend(shard.key_texts)
    families = {shard.name: shard.family for plan in plans for shard in plan.shards}
    link_failed = any(job.kind == "link" and job.outcome == "failed" for job in final)
    return Report(
        version=VERSION,
        project=session.spec.file.parent.name,
        started=session.started.isoformat(timespec="seconds"),
        status=status,
        wall_seconds=round(scheduler.now(), 3),
        job_limit=scheduler.jobs,
        cores=session.caches.cluster_cores or usable_cores(),
        memory_budget=scheduler.first_capacity,
        peak_bytes=max(peaks, default=0) if measured else None,
        wheel_bytes=wheel.stat().st_size if wheel else None,
        targets=list(dict.fromkeys(target for plan in plans for target in plan.targets)),
        tiered_families=sorted({name for plan in plans for name in plan.tiered_families}),
        shard_counts=dict(Counter(shard.family for plan in plans for shard in plan.shards)),
        keys=keys,
        notes=[
            *dict.fromkeys(n for plan in plans for n in plan.warnings),
            *session.caches.account(jobs),
            *(
                f"{count(number, 'compile')} cannot be stored, for the unknown option {option}"
                for option, number in session.unknown_options.most_common(_OPTIONS_NAMED)
            ),
            *(oversize_notes(session.build_dir, families) if link_failed else ()),
        ],
        budgets=session.spec.budgets,
        jobs=jobs,
        steps=_merged([job for job in final if job.kind != "compile"]),
        abandoned=[job for job in runs if job.outcome in {"stopped", "killed"}],
        memory=_thinned(scheduler.memory) if measured else [],
    )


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
