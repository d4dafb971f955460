"""Reads the plans that configure leaves in a build folder."""

import os
from pathlib import Path

import msgspec

from kernshard.core.files import read_cached

# A shard that is shorter than this share of the longest would only hold that one up.
_WORTH_LEADING = 0.1


class PlannedShard(msgspec.Struct):
    name: str
    family: str
    gencodes: list[str]
    key_texts: list[str]
    instantiations: list[str]
    shard_size: int | None
    threads: int
    predicted_seconds: float
    predicted_bytes: int | None
    form: str = "function"

    @property
    def tiers(self) -> tuple[str, ...]:
        tiers = (text.removeprefix("arch=compute_").partition(",")[0] for text in self.gencodes)
        return tuple(sorted(set(tiers)))


class LibraryPlan(msgspec.Struct):
    targets: list[str] = []
    shards: list[PlannedShard] = []
    tiered_families: list[str] = []
    warnings: list[str] = []
    options: dict[str, str] = {}

    def leading(self) -> set[str]:
        """The shards to start first. Where costs are guessed, any family may be the slowest."""
        if all(shard.predicted_bytes for shard in self.shards):
            return set()
        least = _WORTH_LEADING * self.shards[0].predicted_seconds
        # The order of a project's own files is the project's guess.
        longest = {s.family: s for s in reversed(self.shards) if s.form != "sources"}
        return {shard.name for shard in longest.values() if shard.predicted_seconds >= least}

    def places(self) -> dict[str, int]:
        """Longest first. Until files are measured, the order of their target is the best guess."""
        known = (s for s in self.shards if s.form != "sources" or s.predicted_bytes)
        return {shard.name: place for place, shard in enumerate(known)}


def read_library_plan(folder: Path) -> LibraryPlan:
    return read_cached(folder / "plan.json", LibraryPlan, LibraryPlan())


def library_folders(build_dir: Path) -> list[Path]:
    index = build_dir / "kernshard/libraries.txt"
    folders = os.fsdecode(index.read_bytes()).splitlines() if index.is_file() else []
    return [Path(folder) for folder in folders if folder]


def library_plans(build_dir: Path) -> list[LibraryPlan]:
    return [read_library_plan(folder) for folder in library_folders(build_dir)]
