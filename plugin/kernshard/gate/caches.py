"""Helps ccache and sccache to hit in any checkout, and counts what they did."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from kernshard.core.records import Job
from kernshard.driver.toolchain.sccache import Counters, cluster_cores, counters, find_sccache
from kernshard.gate.work import Work

_TAKE_A_PATH = ("-I", "-isystem", "-iquote", "-include", "-c")


class Caches:
    def __init__(self, build_dir: Path, roots: dict[str, Path]) -> None:
        """`roots` names the folders, besides the build's, whose paths differ between checkouts."""
        self._build_dir = build_dir
        self._roots = roots
        self._prefixes: list[tuple[str, str]] = []
        self._sccache: str | None = None
        self._before = Counters()
        self.cluster_cores = 0

    def is_remote(self, work: Work) -> bool:
        """The first job under sccache makes it tell whether it has a cluster."""
        sccache = find_sccache(work.command[:16])
        if sccache and not self._sccache:
            self._sccache, self.cluster_cores = sccache, cluster_cores(sccache)
            self._before = counters(sccache)
        return bool(sccache and self.cluster_cores) and work.kind == "compile"

    def environment(self, work: Work) -> dict[str, str]:
        # `nvcc -E` shows one architecture's code only, so ccache must go by the files instead.
        return (
            {"CCACHE_DEPEND": "1"} if work.is_cuda and "CCACHE_NODEPEND" not in os.environ else {}
        )

    def command(self, work: Work) -> list[str] | None:
        """Under a cache, the command with the same paths as in any other checkout."""
        if work.kind != "compile" or work.folder != self._build_dir.resolve():
            return None
        if not any(map(_is_cache, work.command[:16])):
            return None
        with suppress(OSError):  # without the links, the cache still hits in this checkout
            self._prefixes = self._prefixes or self._link_roots()
        words = list(work.command)
        for index, word in enumerate(words):
            option = next((o for o in ("-I", "-isystem=") if word.startswith(o)), "")
            if option or words[index - 1] in _TAKE_A_PATH:
                words[index] = option + self._relative(word.removeprefix(option))
        return words

    def account(self, jobs: Sequence[Job]) -> list[str]:
        """sccache counts for its whole server, so jobs are marked only if all went one way."""
        if not self._sccache:
            return []
        done = counters(self._sccache) - self._before
        for job in jobs:
            if job.cpu_seconds is None and job.outcome == "done":
                job.cached = done.hits > 0 and done.misses == 0
                job.remote = done.remote > 0 and done.fell_back == 0
        note = f"sccache had {done.hits} hits and {done.misses} misses, counting each step of nvcc."
        if self.cluster_cores:
            note += f" {done.remote} ran remotely, and {done.fell_back} fell back to this machine."
        return [note]

    def _relative(self, path: str) -> str:
        for absolute, relative in self._prefixes:
            if f"{path}/".startswith(f"{absolute}/"):
                rest = path.removeprefix(absolute)
                # Ninja resolves `..` as text, so it would look for such headers beside the link.
                if os.path.normpath(f".{rest}").startswith(".."):
                    return path
                return f"{relative}{rest}".removeprefix("./")
        return path

    def _link_roots(self) -> list[tuple[str, str]]:
        prefixes = [(str(self._build_dir), ".")]
        for name, root in self._roots.items():
            if self._build_dir.resolve().is_relative_to(root.resolve()):  # a link would be a loop
                relative = os.path.relpath(root.resolve(), self._build_dir.resolve())
            else:
                relative = f"kernshard/{name}.link"
                (self._build_dir / relative).unlink(missing_ok=True)
                (self._build_dir / relative).symlink_to(root)
            prefixes.append((str(root), relative))
        return sorted(prefixes, key=lambda pair: -len(pair[0]))


@cache
def _is_cache(word: str) -> bool:
    """ccache also poses as the compiler, through a link."""
    name = Path(word).resolve().name if word.startswith("/") else word
    return name in {"ccache", "sccache"}
