"""What this process may use of the machine: cores, memory and room for files."""

import errno
import math
import os
import resource
from collections.abc import Callable, Iterator
from pathlib import Path

_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]
# Left free, so that growth between two samples does not reach the limit.
_RESERVE = 0.05
_RESERVED_DESCRIPTORS = 12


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


def spare_descriptors() -> int:
    """How many more files this process may open, and still do its other work."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return limit - len(list(Path("/proc/self/fd").iterdir())) - _RESERVED_DESCRIPTORS


def memory_gauge(root: Path = Path("/")) -> Callable[[], int]:
    """A function that tells how many more bytes this process's jobs may take right now."""
    import psutil

    total = psutil.virtual_memory().total
    limits = []
    for folder in cgroup_folders("memory", root):
        for limit_name, usage_name, prefix in _MEMORY_FILES:
            words = read_words(folder / limit_name)
            if words and words[0].isdigit() and int(words[0]) < total:
                limits.append((int(words[0]), folder / usage_name, prefix))
    reserve = int(_RESERVE * min([total, *(limit for limit, _, _ in limits)]))

    def free() -> int:
        room = [psutil.virtual_memory().available]
        for limit, usage_file, prefix in limits:
            words = read_words(usage_file.with_name("memory.stat"))
            stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            # The kernel gives up cached files before it kills anything.
            files = stat.get(f"{prefix}inactive_file", 0) + stat.get(f"{prefix}active_file", 0)
            room.append(limit - sum(map(int, read_words(usage_file))) + files)
        return int(min(room)) - reserve

    return free


def own_folder(parent: Path, name: str) -> Path:
    """A folder of this user's alone, in one that all users share."""
    folder = parent / f"{name}-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(errno.EACCES, "it belongs to another user", str(folder))
    return folder


def can_build_in(folder: Path) -> bool:
    """Whether the folder, which need not exist yet, can hold new files and run them."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)))
    return (
        os.access(nearest, os.W_OK | os.X_OK)
        and nearest.is_dir()
        and not os.statvfs(nearest).f_flag & os.ST_NOEXEC
    )
