"""Notices an nvcc that runs out of the gate's sight."""

from contextlib import suppress

import psutil

from kernshard.gate.client import PASSED

_NVCCS_TOOLS = {"nvcc", "cudafe++", "cicc"}


class Lookout:
    def __init__(self) -> None:
        self._starter: str | None = None

    def look(self, process: int) -> None:
        with suppress(psutil.Error):
            self._starter = self._starter or _unseen_starter(psutil.Process(process))

    @property
    def notes(self) -> list[str]:
        if not self._starter:
            return []
        return [
            f"nvcc ran out of Kernshard's sight, under {self._starter}, so those compiles were "
            "neither gated, stored nor narrowed. Let LD_PRELOAD and the variables _KERNSHARD_RUN_* "
            "reach it, or put `kernshard run --` directly before the program that starts it."
        ]


def _unseen_starter(root: psutil.Process) -> str | None:
    for process in root.children(recursive=True):
        with suppress(psutil.Error):
            if process.name() in _NVCCS_TOOLS and PASSED not in (process.environ() or [PASSED]):
                above = (p.name() for p in process.parents() if p == root or root in p.parents())
                return next((name for name in above if name not in {"nvcc", "sh"}), "a shell")
    return None
