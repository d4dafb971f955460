"""Divides a build's wall time among the things that held it back."""

from collections import Counter

from kernshard.core.records import Report

LIMITS = {
    "cores": "every core or job slot was busy",
    "memory": "jobs waited for memory while cores were free",
    "one long job": "cores were free, and nothing was left to start",
    "serial steps": "no compile ran: configure, links, packaging",
}
# A job that waits this briefly is being handed over, not held back.
_HANDOVER_SECONDS = 0.15


def limits(report: Report) -> dict[str, float]:
    """Seconds for each of `LIMITS`. They add up to the wall time."""
    changes: list[tuple[float, str, int]] = [(report.wall_seconds, "end", 0)]
    for job in (run for run in report.runs if run.kind == "compile"):
        changes += [(job.start, "compiles", 1), (job.end, "compiles", -1)]
    for run in report.spans:
        changes += [(run.start, "cores", run.cores), (run.end, "cores", -run.cores)]
        if run.queued and run.start - run.queued > _HANDOVER_SECONDS:
            changes += [(run.queued, "waiting", 1), (run.start, "waiting", -1)]

    seconds = dict.fromkeys(LIMITS, 0.0)
    state: Counter[str] = Counter()
    before = 0.0
    for time, name, step in sorted(changes):
        if not state["compiles"]:
            limit = "serial steps"
        elif state["cores"] >= min(report.job_limit, report.cores):
            limit = "cores"
        else:
            limit = "memory" if state["waiting"] else "one long job"
        seconds[limit] += time - before
        state[name] += step
        before = time
    return seconds
