"""Time, memory and size by family, by file and by target."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kernshard.core.records import Job, Report, Tool


@dataclass(frozen=True)
class Row:
    name: str
    count: int
    cpu_seconds: float | None
    peak_bytes: int | None
    size_bytes: int | None


def by_family(report: Report) -> list[Row]:
    """Files outside any family count under their CMake target."""
    return _rows(report.jobs, lambda job: job.family or f"{job.library} (no family)")


def by_file(report: Report) -> list[Row]:
    def name(job: Job) -> str:
        marks = (
            ["cached"] * job.cached
            + ["remote"] * job.remote
            + [job.outcome] * (job.outcome != "done")
        )
        return (job.shard or job.source) + "".join(f" ({mark})" for mark in marks)

    return _rows(report.jobs, name)


def by_target(report: Report) -> list[Row]:
    """`compute_80` is cicc's work and the PTX; `sm_80` is ptxas's work and the cubin."""
    all_tools: dict[str, list[Tool]] = defaultdict(list)
    all_sizes: dict[str, list[int]] = defaultdict(list)
    for job in report.jobs:
        for tool in (tool for tool in job.tools if tool.arch):
            all_tools[tool.arch].append(tool)
        for name, size in job.image_bytes.items():
            all_sizes[name].append(size)

    def order(name: str) -> tuple[str, str]:
        return re.sub(r"\D", "", name).zfill(4), name

    rows = []
    for name in sorted({*all_tools, *all_sizes}, key=order):
        tools, sizes = all_tools[name], all_sizes[name]
        cpu = sum(tool.cpu_seconds for tool in tools) if tools else None
        peak = max((tool.peak_bytes for tool in tools), default=None)
        rows.append(Row(name, max(len(sizes), len(tools)), cpu, peak, sum(sizes)))
    return rows


def grouped(jobs: Iterable[Job], name: Callable[[Job], str]) -> dict[str, list[Job]]:
    groups: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        groups[name(job)].append(job)
    return groups


def total(name: str, jobs: Sequence[Job]) -> Row:
    """A figure is unknown if it is for any of the jobs."""
    cpu = [job.cpu_seconds for job in jobs if job.cpu_seconds is not None]
    peaks = [job.peak_bytes for job in jobs if job.peak_bytes is not None]
    sizes = [job.output_bytes for job in jobs if job.output_bytes is not None]
    return Row(
        name,
        len(jobs),
        sum(cpu) if len(cpu) == len(jobs) else None,
        max(peaks) if len(peaks) == len(jobs) else None,
        sum(sizes) if len(sizes) == len(jobs) else None,
    )


def _rows(jobs: Iterable[Job], name: Callable[[Job], str]) -> list[Row]:
    rows = [total(*entry) for entry in grouped(jobs, name).items()]
    return sorted(rows, key=lambda row: (-(row.cpu_seconds or 0), -(row.size_bytes or 0)))
