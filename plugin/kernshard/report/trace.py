"""A report as a Chrome trace, for Perfetto and chrome://tracing."""

import heapq
from collections.abc import Iterator

import msgspec

from kernshard.core.records import Job, Report
from kernshard.core.units import MIB
from kernshard.report.summary import Summary


def lanes(report: Report) -> Iterator[tuple[int, Job]]:
    """Every step, in the lowest lane that is free when it starts."""
    free: list[int] = []
    busy: list[tuple[float, int]] = []
    for run in sorted(report.spans, key=lambda run: run.start):
        while busy and busy[0][0] <= run.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (run.end, lane))
        yield lane, run


def trace(summary: Summary) -> str:
    report = summary.report
    runs = (
        {
            "name": run.shard or run.source,
            "cat": run.family or run.kind,
            "ph": "X",
            "ts": round(run.start * 1e6),
            "dur": round(run.seconds * 1e6),
            "pid": 1,
            "tid": lane,
            "args": run,
        }
        for lane, run in lanes(report)
    )
    memory = (
        {
            "name": "memory",
            "ph": "C",
            "ts": round(time * 1e6),
            "pid": 1,
            "args": {"MiB": size // MIB},
        }
        for time, size in report.memory
    )
    return msgspec.json.encode({"traceEvents": [*runs, *memory]}).decode() + "\n"
