"""Watches the processes of the running jobs. Each job is one process group."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from kernshard.core.records import Tool


@dataclass
class Usage:
    """What has been seen of one run."""

    runs_nvcc: bool
    now: int = 0
    peak: int = 0
    largest: int = 0
    """The peak of one process."""
    tools: dict[int, Tool] = field(default_factory=dict)


class Sampler:
    def __init__(self) -> None:
        self._groups: dict[int, int] = {}
        self._new: set[int] = set()
        self._processes: dict[int, psutil.Process] = {}

    def sample(self, usages: Mapping[int, Usage]) -> None:
        """Bring each group's usage up to date."""
        self._find_groups()
        for usage in usages.values():
            usage.now = 0
        for pid, group in self._groups.items():
            if group in usages:
                with suppress(psutil.Error):
                    self._add(pid, usages[group])
        for usage in usages.values():
            usage.peak = max(usage.peak, usage.now)

    def _find_groups(self) -> None:
        """Ask only about new processes, and twice: a leader joins its group after it starts."""
        pids = set(psutil.pids())
        for pid in self._groups.keys() - pids:
            del self._groups[pid]
            self._processes.pop(pid, None)
        new = pids - self._groups.keys()
        for pid in new | (self._new & pids):
            with suppress(OSError):
                self._groups[pid] = os.getpgid(pid)
        self._new = new

    def _add(self, pid: int, usage: Usage) -> None:
        if pid not in self._processes:
            self._processes[pid] = psutil.Process(pid)
        process = self._processes[pid]
        size = process.memory_info().rss
        usage.now += size
        usage.largest = max(usage.largest, size)
        if not usage.runs_nvcc:
            return
        if pid not in usage.tools and (name := process.name()) in {"cicc", "ptxas"}:
            arch = re.search(r"-arch[ =](\w+)", " ".join(process.cmdline()))
            if arch:
                usage.tools[pid] = Tool(name, arch[1], 0.0, 0)
        if tool := usage.tools.get(pid):
            tool.cpu_seconds = round(sum(process.cpu_times()[:2]), 2)
            tool.peak_bytes = max(tool.peak_bytes, size)
