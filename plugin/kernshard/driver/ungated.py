"""Compiles a shard in a build that has no gate, and so no store."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from kernshard.core.errors import exit_status
from kernshard.driver.command import parse_command
from kernshard.driver.compile import Compile, run_compile
from kernshard.driver.digests import Digests
from kernshard.driver.shard.build import is_left_alone
from kernshard.driver.shard.directive import read_directive
from kernshard.driver.shard.launcher import Launcher
from kernshard.driver.steps import Context, Result, Step


def compile_ungated(launcher: Launcher, words: list[str]) -> int:
    """Returns the exit status."""
    command = parse_command(words, Path(), os.environ)
    if not read_directive(command, Path()) and is_left_alone(command, launcher):
        os.execvp(words[0], words)
    cores = len(os.sched_getaffinity(0))
    planned = _planned_threads(Path(command.source))
    threads = asyncio.Semaphore(max(planned, command.threads(cores)))

    async def run(step: Step) -> Result:
        async with threads:
            env = {**os.environ, **step.variables}
            done = await asyncio.to_thread(subprocess.run, step.words, env=env, capture_output=True)
        return Result(exit_status(done.returncode), done.stdout, done.stderr)

    context = Context(Path.cwd(), os.environ, run, Digests(), None, 0)
    result = asyncio.run(run_compile(Compile(command, launcher, planned, cores), context))
    sys.stdout.buffer.write(result.out)
    sys.stderr.buffer.write(result.err)
    return result.status


def _planned_threads(source: Path) -> int:
    with suppress(OSError, ValueError):
        shards = json.loads((source.parents[1] / "plan.json").read_bytes())["shards"]
        return next((int(s["threads"]) for s in shards if s["name"] == source.stem), 1)
    return 1
