"""Times trial compiles, and divides their time among the host, the tiers and the cubins."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

from kernshard.cli.lab.compiler import Lab, Trial
from kernshard.shards.plan.model import Group
from kernshard.spec.costs import Seconds

PARTS = ("host", "tier", "cubin")


@dataclass(frozen=True)
class Timing:
    seconds: dict[str, float]
    peak_bytes: int


def time_trials(lab: Lab, trials: Sequence[Group]) -> list[Timing]:
    """They are of one family."""
    options = ["--time={}/time.csv"] if trials[0].images else []
    return lab.run(f"{trials[0].family.name}: timing", trials, options, _read_timing)


def rounded(parts: dict[str, float]) -> Seconds:
    return Seconds(**{part: round(value, 3) for part, value in parts.items()})


def _read_timing(trial: Trial) -> Timing:
    """Divides the compile's CPU time as nvcc's own clock divides its steps."""
    shares = (
        dict.fromkeys(PARTS, 0.0)
        if trial.group.images
        else {"host": 1.0, "tier": 0.0, "cubin": 0.0}
    )
    for file in trial.folder.glob("time.csv"):
        for row in list(csv.reader(file.read_text().splitlines()))[1:]:
            step = row[1].strip()
            on_device = step == "cicc" or step.endswith("(preprocessing 1)")
            shares["cubin" if step == "ptxas" else "tier" if on_device else "host"] += float(
                row[-2]
            )
    scale = (trial.job.cpu_seconds or trial.job.seconds) / sum(shares.values())
    shares["cubin"] /= max(sum(not image.is_ptx for image in trial.group.images), 1)
    return Timing(
        {part: share * scale for part, share in shares.items()}, trial.job.peak_bytes or 0
    )
