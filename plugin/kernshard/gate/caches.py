"""Gives commands the same paths in every build, and counts what ccache and sccache did."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from kernshard.core.records import Job
from kernshard.driver.command import Command
from kernshard.driver.paths import make_link, with_steady_paths
from kernshard.driver.toolchain.sccache import Counters, cluster_cores, counters, find_sccache
from kernshard.gate.work import Work


class Caches:
    def __init__(self, build_dir: Path, roots: dict[str, Path], links: Mapping[str, Path]) -> None:
        """`roots` names the folders, besides the build's, whose paths differ between checkouts.

        `links` has the link to each temporary folder, whose path differs even between builds.
        """
        self._build_dir = build_dir
        self._roots = roots
        self._links = links
        self._sccache: str | None = None
        self._before = Counters()
        self.cluster_cores = 0

    def has_cluster(self, work: Work) -> bool:
        """The first job under sccache makes it tell whether it has one."""
        sccache = find_sccache(work.command.launcher)
        if sccache and not self._sccache:
            self._sccache, self.cluster_cores = sccache, cluster_cores(sccache)
            self._before = counters(sccache)
        return bool(sccache and self.cluster_cores) and work.kind == "compile"

    def variables(self, work: Work) -> dict[str, str]:
        # `nvcc -E` shows one architecture's code only, so ccache must go by the files instead.
        return {"CCACHE_DEPEND": "1"} if work.is_cuda and "CCACHE_NODEPEND" not in work.env else {}

    def command(self, work: Work) -> Command:
        """The store tells for itself whether a checkout's path matters. The caches cannot."""
        roots = self._links
        if work.command.cache in {"ccache", "sccache"} and work.folder == self._build_dir.resolve():
            roots = {**self._checkout_links, **roots}
        return with_steady_paths(work.command, work.folder, roots)

    @cached_property
    def _checkout_links(self) -> dict[str, Path]:
        folder = self._build_dir.resolve()
        links = {str(self._build_dir): folder}
        with suppress(OSError):  # without the links, the cache still hits in this checkout
            for name, root in self._roots.items():
                if folder.is_relative_to(root.resolve()):  # a link would be a loop
                    links[str(root)] = root.resolve()
                else:
                    links[str(root)] = make_link(folder / f"kernshard/{name}.link", root)
        return links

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
