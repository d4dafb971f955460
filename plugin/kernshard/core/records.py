"""The report of a build: what `report.json` holds, and the source of its schema.

Released fields keep their names and meanings. New ones need defaults, so that old reports open.
"""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from kernshard.core.files import read_stored
from kernshard.core.units import MOST_BYTES

VERSION = 1
REPORT_FILES = {
    "json": "report.json",
    "html": "report.html",
    "markdown": "report.md",
    "trace": "trace.json",
}
"""What a build leaves in `report-dir`, by format."""
Status = Literal["succeeded", "failed", "interrupted"]
Outcome = Literal["done", "failed", "stopped", "killed", "interrupted"]
_Seconds = Annotated[float, msgspec.Meta(ge=-(10**12), le=10**12)]
_Bytes = Annotated[int, msgspec.Meta(ge=-MOST_BYTES, le=MOST_BYTES)]
_Cores = Annotated[int, msgspec.Meta(ge=1, le=100_000)]


class Tool(msgspec.Struct):
    """One step of a compile. `arch` is the tier for cicc and the target for ptxas, else empty.

    Older reports list cicc and ptxas alone, with null for the times.
    """

    name: str
    arch: str
    cpu_seconds: _Seconds
    peak_bytes: _Bytes
    queued: _Seconds | None = None
    start: _Seconds | None = None
    end: _Seconds | None = None


class Job(msgspec.Struct):
    """One run of a command. Times are seconds since the build began; null means unknown.

    `outcome` is `stopped` if Kernshard ended it to stay within the budget, and `killed` if
    the system did. `fingerprint` is equal for compiles with equal inputs and options.
    `cached` is true if only the preprocessor ran, or if the user's cache had the object. `tools`
    lists the steps that ran, and `reused` counts the results that came from the store.
    """

    source: str
    start: _Seconds
    end: _Seconds
    cpu_seconds: _Seconds | None
    peak_bytes: _Bytes | None
    queued: _Seconds = 0.0
    kind: Literal["compile", "link", "custom"] = "compile"
    outcome: Outcome = "done"
    library: str = ""
    family: str | None = None
    shard: str | None = None
    cores: _Cores = 1
    cached: bool = False
    reused: int = 0
    remote: bool = False
    fingerprint: str | None = None
    output_bytes: _Bytes | None = None
    image_bytes: dict[str, _Bytes] = {}
    tools: list[Tool] = []

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def spans(self) -> list["Job"]:
        """A copy for each step, with its figures. A job's steps overlap, and wait for cores."""
        spans = [
            msgspec.structs.replace(
                self,
                start=tool.start,
                end=tool.end,
                queued=tool.queued,
                cpu_seconds=tool.cpu_seconds,
                peak_bytes=tool.peak_bytes,
                tools=[tool],
            )
            for tool in self.tools
            if None not in (tool.queued, tool.start, tool.end)
        ]
        return spans or [self]

    @property
    def busy_seconds(self) -> float:
        """What it would take with its steps one after the other."""
        return sum(span.seconds for span in self.spans)


class Budgets(msgspec.Struct, frozen=True):
    """The limits that `kernshard report` enforces."""

    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    wheel_bytes: int | None = None


class Report(msgspec.Struct, kw_only=True):
    """One build.

    `jobs` has a row for each compile that ran, `steps` for each link and custom command, and
    `abandoned` for each run that had to be repeated. `memory` holds pairs of a time and the bytes
    in use by all jobs together. `keys` lists what each family's dispatch can reach.
    """

    version: int
    project: str = ""
    started: str = ""
    status: Status = "succeeded"
    wall_seconds: _Seconds
    job_limit: _Cores = 1
    cores: _Cores = 1
    memory_budget: _Bytes | None = None
    peak_bytes: _Bytes | None = None
    wheel_bytes: _Bytes | None = None
    targets: list[str] = []
    tiered_families: list[str] = []
    shard_counts: dict[str, int] = {}
    keys: dict[str, list[str]] = {}
    notes: list[str] = []
    budgets: Budgets = Budgets()
    jobs: list[Job]
    steps: list[Job] = []
    abandoned: list[Job] = []
    memory: list[tuple[_Seconds, _Bytes]] = []

    @property
    def runs(self) -> list[Job]:
        return [*self.jobs, *self.steps, *self.abandoned]

    @property
    def spans(self) -> list[Job]:
        return [span for run in self.runs for span in run.spans]

    @property
    def cpu_seconds(self) -> float | None:
        """Of all runs; unknown if any compile's is."""
        if any(job.cpu_seconds is None for job in self.jobs if job.outcome == "done"):
            return None
        return sum(run.cpu_seconds or 0.0 for run in self.runs)


def read_report(file: Path) -> Report:
    return read_stored(file, Report, VERSION, "report")


def report_schema() -> dict[str, object]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(Report)
