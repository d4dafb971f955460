"""What changed since a baseline, apart from noise, caches and a faster or slower machine."""

import statistics
from dataclasses import dataclass

from kernshard.core.records import Job, Report
from kernshard.core.units import count, format_seconds, format_size
from kernshard.report.breakdown import grouped, total

_LEAST_NOISE = 0.10
_LEAST_SECONDS = 0.25
_MEMORY_NOISE = 0.10
_SIZE_NOISE = 0.01


@dataclass(frozen=True)
class Change:
    name: str
    verdict: str
    before: str
    after: str
    weight: float
    """For ordering: the worst comes first."""


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    notes: list[str]


def compare(report: Report, baseline: Report) -> Comparison:
    """A family is compared whole, since its shards depend on the job count."""
    now, then = _units(report), _units(baseline)
    shared = [name for name in now if name in then]
    unchanged = {name for name in shared if _inputs(now[name]) == _inputs(then[name]) is not None}
    timed = {name for name in shared if _compiled(now[name]) and _compiled(then[name])}

    # Equal inputs are equal work, so what differs there is the machine.
    ratios = [
        _cpu(now[n]) / _cpu(then[n]) for n in unchanged & timed if _cpu(then[n]) >= _LEAST_SECONDS
    ]
    pace = statistics.median(ratios) if ratios else 1.0
    spread = statistics.median(abs(ratio / pace - 1) for ratio in ratios) if ratios else 0.0
    noise = max(_LEAST_NOISE, 4 * spread) * (1 if ratios else 2)

    changes = []
    partial = [
        name
        for name in shared
        if now[name][0].family and not (_whole(now[name], report) and _whole(then[name], baseline))
    ]
    for name in set(shared) - unchanged - set(partial):
        after, before = total(name, now[name]), total(name, then[name])
        changes += _size_change(
            name, before.size_bytes, after.size_bytes, _SIZE_NOISE, "larger", "smaller"
        )
        if name in timed:
            expected, spent = _cpu(then[name]) * pace, _cpu(now[name])
            if abs(spent - expected) > max(noise * expected, _LEAST_SECONDS):
                verdict = "slower" if spent > expected else "faster"
                times = format_seconds(before.cpu_seconds), format_seconds(spent)
                changes.append(Change(name, verdict, *times, spent - expected))
            peaks = before.peak_bytes, after.peak_bytes
            changes += _size_change(name, *peaks, _MEMORY_NOISE, "more memory", "less memory")
    changes += _size_change(
        "the wheel", baseline.wheel_bytes, report.wheel_bytes, _SIZE_NOISE, "larger", "smaller"
    )
    for name in now.keys() - then.keys():
        spent = total(name, now[name]).cpu_seconds or 0.0
        changes.append(Change(name, "not in the baseline", "", format_seconds(spent), spent))

    notes = [
        f"Files and families with the same inputs, where any difference is noise: {len(unchanged)}."
    ]
    if ratios:
        notes.append(f"On those, this run took {pace:.2f}x the CPU time, which is allowed for.")
    notes.append(f"Differences in CPU time under {noise:.0%} count as noise.")
    if untimed := len(shared) - len(timed):
        notes.append(f"Cached or unmeasured in either run, so compared by size alone: {untimed}.")
    if skipped := len(then.keys() - now.keys()) + len(partial):
        notes.append(f"Gone, or up to date in whole or part, so not compared: {skipped}.")
    if report.targets != baseline.targets:
        notes.append(f"The baseline had other targets: {';'.join(baseline.targets)}.")
    if baseline.jobs and report.job_limit != baseline.job_limit:
        notes.append(
            f"The baseline ran {count(baseline.job_limit, 'job')}, so its shards may differ."
        )
    return Comparison(sorted(changes, key=lambda c: (-c.weight, c.name, c.verdict)), notes)


def _units(report: Report) -> dict[str, list[Job]]:
    done = (job for job in report.jobs if job.outcome == "done")
    return grouped(done, lambda job: job.family or job.source)


def _whole(jobs: list[Job], report: Report) -> bool:
    """Whether these are all the shards of their family."""
    return len({job.shard for job in jobs}) >= report.shard_counts.get(jobs[0].family or "", 0)


def _inputs(jobs: list[Job]) -> list[str] | None:
    prints = [job.fingerprint for job in jobs if job.fingerprint]
    return sorted(prints) if len(prints) == len(jobs) else None


def _compiled(jobs: list[Job]) -> bool:
    return all(job.cpu_seconds and not job.cached and not job.reused for job in jobs)


def _cpu(jobs: list[Job]) -> float:
    return sum(job.cpu_seconds or 0.0 for job in jobs)


def _size_change(
    name: str, before: int | None, after: int | None, noise: float, up: str, down: str
) -> list[Change]:
    if not before or not after or abs(after - before) <= max(noise * before, 1024):
        return []
    verdict = up if after > before else down
    return [Change(name, verdict, format_size(before), format_size(after), after / before - 1)]
