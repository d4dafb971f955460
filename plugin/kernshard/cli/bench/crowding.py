"""Measures how much a machine's cores slow each other when they all compile."""

import bisect
import os
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import fmean, median

from kernshard.core.errors import KernshardError

# About a second of parsing and instantiating, with a few hundred megabytes of fresh memory.
_PROBE = b'#include <future>\n#include <regex>\nstd::regex a; std::wregex b{L""};\n'


@dataclass(frozen=True)
class Crowding:
    seconds: dict[int, float]
    """What a small compile takes, by how many run at once. The largest number is all cores."""

    def slowdown(self, busy: float, cores: int) -> float:
        """Against one alone. A larger machine is taken to be as crowded when as full."""
        counts = sorted(self.seconds)
        busy = min(max(busy * min(counts[-1] / cores, 1), 1), counts[-1])
        place = bisect.bisect_left(counts, busy)
        low, high = counts[max(place - 1, 0)], counts[place]
        share = (busy - low) / (high - low or 1)
        return ((1 - share) * self.seconds[low] + share * self.seconds[high]) / self.seconds[1]


def probe(cores: int) -> dict[int, float]:
    """One round, for `crowding_of`."""
    counts = sorted({1, *(cores >> halvings for halvings in range(3))} - {0})
    with ThreadPoolExecutor(cores) as pool:
        return {count: fmean(pool.map(_compile, range(count))) for count in counts}


def crowding_of(rounds: list[dict[int, float]]) -> Crowding:
    return Crowding({count: median(r[count] for r in rounds) for count in rounds[0]})


def _compile(_: int) -> float:
    command = [*shlex.split(os.environ.get("CXX") or "c++"), "-fsyntax-only", "-x", "c++", "-"]
    start = time.perf_counter()
    if (done := subprocess.run(command, input=_PROBE, capture_output=True)).returncode:
        raise KernshardError(f"{command[0]} fails on a small file:\n{os.fsdecode(done.stderr)}")
    return time.perf_counter() - start
