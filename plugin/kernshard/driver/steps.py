"""A step is one run of a tool. Whoever starts a compile says how its steps are run."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from kernshard.driver.digests import Digests
from kernshard.driver.store import Store

T = TypeVar("T")

QUERY = "query"
"""Only finds something out, such as what a compiler would run."""
PREPROCESS = "preprocess"
HOST = "host"
"""The host compiler: on a C or C++ file, or on what nvcc's tools have written."""
WHOLE = "whole"
"""A command that runs as it stands."""
JOIN = "join"
"""Makes one object of several."""


@dataclass(frozen=True)
class Step:
    tool: str
    """One of the names above, or that of one of nvcc's programs."""
    words: tuple[str, ...]
    variables: Mapping[str, str] = field(default_factory=dict)
    """What it gets on top of the command's environment."""
    arch: str = ""
    """cicc's tier or ptxas's target, as in `compute_80` and `sm_86`."""
    reads: tuple[str, ...] = ()
    """The files of earlier steps that it needs."""
    writes: tuple[str, ...] = ()
    cores: int = 1


@dataclass(frozen=True)
class Result:
    status: int = 0
    out: bytes = b""
    err: bytes = b""


class StepError(Exception):
    """Ends a compile with the result of the step that failed."""

    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass
class Context:
    """Where one command runs, and what it has to work with."""

    folder: Path
    env: Mapping[str, str]
    run: Callable[[Step], Awaitable[Result]]
    digests: Digests
    store: Store | None
    started_ns: int
    """A file that has changed since then may have been read in either state."""
    jobs: int = 1
    """How many steps the whole build runs at once."""
    reused: int = 0
    """How many results have come from the store."""

    async def run_well(self, step: Step) -> Result:
        result = await self.run(step)
        if result.status:
            raise StepError(result)
        return result


def joined(results: Iterable[Result]) -> Result:
    """The messages of several steps, in the given order."""
    results = list(results)
    status = next((result.status for result in results if result.status), 0)
    return Result(status, b"".join(r.out for r in results), b"".join(r.err for r in results))


async def together(works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The first failure ends the others, and is raised once they have ended."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
