"""Measures the memory of the running steps. Each step is one process group."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass
class Usage:
    """In bytes, what has been seen of one run."""

    now: int = 0
    peak: int = 0


class Sampler:
    def __init__(self) -> None:
        self._groups: dict[int, int] = {}
        self._new: set[int] = set()

    def sample(self, usages: Mapping[int, Usage]) -> None:
        """Bring each group's usage up to date."""
        self._find_groups()
        for usage in usages.values():
            usage.now = 0
        for pid, group in self._groups.items():
            if group in usages:
                with suppress(psutil.Error):
                    usages[group].now += psutil.Process(pid).memory_info().rss
        for usage in usages.values():
            usage.peak = max(usage.peak, usage.now)

    def _find_groups(self) -> None:
        """Ask only about new processes, and twice: a leader joins its group after it starts."""
        pids = set(psutil.pids())
        for pid in self._groups.keys() - pids:
            del self._groups[pid]
        new = pids - self._groups.keys()
        for pid in new | (self._new & pids):
            with suppress(OSError):
                self._groups[pid] = os.getpgid(pid)
        self._new = new
