"""What this process may use of the machine, within its control groups."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def cgroup_folders(controller: str, root: Path = Path("/")) -> Iterator[Path]:
    """The v1 and v2 folders whose limits bind this process: its own, and each one above."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers == "" or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / p for p in (own, *own.parents))


def read_words(file: Path) -> list[str]:
    """The words of a control file; none if this kernel or control group lacks it."""
    try:
        return file.read_text().split()
    except OSError:
        return []


def usable_cores(root: Path = Path("/")) -> int:
    cores = len(os.sched_getaffinity(0))
    for folder in cgroup_folders("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match [word for name in names for word in read_words(folder / name)]:
                case [quota, period] if quota.isdigit():
                    cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores
