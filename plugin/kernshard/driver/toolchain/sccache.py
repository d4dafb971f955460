"""Asks sccache about its cluster and its counters."""

import json
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Counters:
    """Of the steps that sccache runs: a CUDA file has several."""

    hits: int = 0
    misses: int = 0
    remote: int = 0
    fell_back: int = 0

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters(
            *(a - b for a, b in zip(vars(self).values(), vars(earlier).values(), strict=True))
        )


def find_sccache(words: Iterable[str]) -> str | None:
    return next((word for word in words if word.rpartition("/")[2] == "sccache"), None)


def cluster_cores(sccache: str, env: Mapping[str, str] | None = None) -> int:
    """The cores of the sccache-dist cluster; 0 if there is none, or it cannot be reached.

    Asking starts sccache's server, which takes its settings from `env` for as long as it lives.
    """
    status = _ask(sccache, "--dist-status", env=env).get("SchedulerStatus", ["", {}])
    return int(status[1].get("num_cpus", 0))


def counters(sccache: str) -> Counters:
    stats = _ask(sccache, "--show-stats", "--stats-format=json").get("stats", {})
    hits, misses = (stats.get(n, {}).get("counts", {}) for n in ("cache_hits", "cache_misses"))
    return Counters(
        sum(hits.values()),
        sum(misses.values()),
        sum(stats.get("dist_compiles", {}).values()),
        stats.get("dist_errors", 0),
    )


def _ask(*command: str, env: Mapping[str, str] | None = None) -> dict[str, Any]:
    """If sccache is broken, the compiles will say how."""
    try:
        answer = json.loads(
            subprocess.run(command, env=env, capture_output=True, timeout=30).stdout
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return {}
    return answer if isinstance(answer, dict) else {}
