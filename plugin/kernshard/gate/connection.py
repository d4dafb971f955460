"""Serves one command of the build, from its client's request to its result."""

import asyncio
import itertools
import marshal
import os
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from kernshard.core.errors import KernshardError, messages_of
from kernshard.core.records import Job, Outcome
from kernshard.driver.compile import Compile, run_compile
from kernshard.driver.digests import Digests
from kernshard.driver.options import Role
from kernshard.driver.retarget import Retargeting, narrowed_link
from kernshard.driver.steps import PREPROCESS, QUERY, WHOLE, Context, Result, Step, together
from kernshard.driver.store import Store
from kernshard.gate.caches import Caches
from kernshard.gate.client import HEADER, packed
from kernshard.gate.outputs import fingerprint, image_bytes
from kernshard.gate.scheduler import QueueCancelledError, Scheduler
from kernshard.gate.ticket import OpenJob, Ticket
from kernshard.gate.work import Describer, Work

# How the tools say that they, or a program that they ran, died for lack of memory.
_STARVED = re.compile(
    rb"""(?mx)^(?:
    [\w.+/-]+:\ (?:fatal\ |internal\ compiler\ )?error:
      \ (?:Killed|unable\ to\ execute\ command:\ Killed|\S+\ terminated\ with\ signal\ 9)
  | nvcc\ error\ *:\ .*(?:signal\ 9|status\ 0x89)
  | (?:sh:\ .*)?Killed$
  | \w+:\ out\ of\ memory\ allocating
  | virtual\ memory\ exhausted
  | (?:LLVM\ ERROR|Catastrophic\ error):\ out\ of\ memory
  | ptxas\ fatal\ *:\ Memory\ allocation\ failure
)"""
)
_POLL_SECONDS = 0.01
_numbers = itertools.count()


@dataclass(frozen=True)
class Services:
    """What all the commands of a build share."""

    scheduler: Scheduler
    describer: Describer
    caches: Caches
    digests: Digests
    store: Store | None
    scratch: str
    cores: int
    retargeting: Retargeting | None
    unknown_options: Counter[str] = field(default_factory=Counter)
    """How many compiles each has kept out of the store."""


class Connection:
    def __init__(
        self, services: Services, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._services, self._scheduler = services, services.scheduler
        self._reader, self._writer = reader, writer
        self._runs: dict[int, tuple[Ticket, asyncio.Future[Any]]] = {}
        self._is_cache_hit = False

    async def serve(self, order: int) -> None:
        """Raises EOFError or ConnectionError if the client goes first."""
        work = self._services.describer.describe(*await self._receive())
        if work is None:
            self._writer.write(packed("pass"))
            return
        self._job: OpenJob = self._scheduler.open(work, order)
        try:
            if work.kind == "custom":
                await self._watch_custom_command()
            else:
                await together([self._listen(), self._answer(work)])
        except QueueCancelledError:
            self._writer.write(packed("cancel"))
        finally:
            if self._job in self._scheduler.open_jobs:
                self._scheduler.close(self._job, "interrupted")
                if work.kind != "custom" and self._job.started:
                    with suppress(OSError):  # Make would trust a file that is half written
                        work.output.unlink()

    async def _answer(self, work: Work) -> None:
        services = self._services
        context = Context(
            work.folder,
            work.env,
            self._run,
            services.digests,
            services.store,
            time.time_ns(),
            self._scheduler.jobs,
        )
        try:
            if work.kind == "compile":
                result = await run_compile(self._compile_of(work), context)
            else:
                link = work.command
                if services.retargeting:
                    link = await narrowed_link(link, services.retargeting, context)
                result = await self._run(Step(WHOLE, link.words, link.variables))
        except (KernshardError, OSError) as error:
            text = "".join(f"error: {message}\n" for message in messages_of(error))
            result = Result(1, err=os.fsencode(text))
        self._record("failed" if result.status else "done", context.reused)
        if not self._scheduler.open_jobs:
            self._scheduler.on_idle(work)
        self._writer.write(packed("end", result.status, result.out, result.err))

    def _compile_of(self, work: Work) -> Compile:
        caches, scheduler, threads = self._services.caches, self._scheduler, 1
        if work.shard:  # no more than the memory holds
            each = scheduler.estimator.core_bytes(work, Step(WHOLE, ()), [])
            threads = max(min(work.shard.threads, scheduler.jobs, scheduler.capacity // each), 1)
        cores, wish = self._services.cores, self._services.retargeting
        command, variables = caches.command(work), caches.variables(work)
        return Compile(command, work.launcher, threads, cores, variables, wish)

    async def _run(self, step: Step) -> Result:
        """Waits for the gate, and repeats a run that was ended for lack of memory."""
        scheduler = self._scheduler
        ticket = scheduler.enqueue(self._job, step)
        try:
            while True:
                await ticket.admitted
                result = await self._run_now(ticket)
                was_killed = result.status == 128 + signal.SIGKILL
                starved = was_killed or bool(result.status and _STARVED.search(result.err))
                if not (again := scheduler.ended(ticket, result.status, starved)):
                    break
                ticket = again
        finally:
            scheduler.withdraw(ticket)
        if not result.status and ticket.is_measurable and not self._is_cache_hit:
            scheduler.estimator.learn_bytes(self._job.work, step, ticket.usage.peak // step.cores)
        return result

    async def _run_now(self, ticket: Ticket) -> Result:
        step, number, scratch = ticket.step, next(_numbers), self._services.scratch
        ccache_log = Path(scratch, f"ccache-{number}")
        # A step that is not measurable may start a server, which would outlive the folder.
        variables = {"TMPDIR": scratch} if ticket.is_measurable else {}
        if step.tool == WHOLE and "CCACHE_STATSLOG" not in self._job.work.env:
            variables["CCACHE_STATSLOG"] = str(ccache_log)
        extra = {n.encode(): os.fsencode(v) for n, v in {**variables, **step.variables}.items()}

        ending = asyncio.get_running_loop().create_future()
        self._runs[number] = ticket, ending
        self._writer.write(packed("run", number, step.words, extra, scratch))
        status, out, err, ticket.cpu, largest = await ending
        ticket.usage.peak = max(ticket.usage.peak, largest)  # sampling may have missed it
        if step.tool == WHOLE and ccache_log.exists():
            self._is_cache_hit = b"_cache_hit" in ccache_log.read_bytes()
        return Result(status, out, err)

    async def _listen(self) -> None:
        while True:
            kind, number, *news = await self._receive()
            ticket, ending = self._runs[number]
            if kind == "started":
                self._scheduler.started(ticket, *news)
            elif not ending.done():
                ending.set_result(news)

    async def _watch_custom_command(self) -> None:
        """The client only holds its shell back. The step is that shell, which is never killed."""
        scheduler, step = self._scheduler, Step(WHOLE, ())
        ticket = scheduler.enqueue(self._job, step)
        try:
            await ticket.admitted
            self._writer.write(packed("run", 0))
            *_, shell = await self._receive()
            scheduler.started(ticket, shell)
            while psutil.pid_exists(shell):
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            ticket.group = 0
            scheduler.withdraw(ticket)
        scheduler.estimator.learn_bytes(self._job.work, step, ticket.usage.peak)
        self._record("done", 0)

    def _record(self, outcome: Outcome, reused: int) -> None:
        job, work = self._job, self._job.work
        row = self._scheduler.close(job, outcome)
        if not row or outcome != "done":
            return
        _describe_output(row, work)
        if work.kind == "compile":
            only_preprocessed = all(t.step.tool in (QUERY, PREPROCESS) for t in job.ended)
            row.cached, row.reused = only_preprocessed or self._is_cache_hit, reused
            if self._services.store and not work.command.launcher:
                unknown = work.command.having(Role.UNKNOWN)
                self._services.unknown_options.update({" ".join(o.words) for o in unknown})
            row.fingerprint = fingerprint(work, self._services.digests)
            if row.cpu_seconds is not None and not row.cached and not reused:
                self._scheduler.estimator.learn_seconds(work, job.seconds_done)

    async def _receive(self) -> Any:
        size = int.from_bytes(await self._reader.readexactly(HEADER), "big")
        return marshal.loads(await self._reader.readexactly(size))


def _describe_output(row: Job, work: Work) -> None:
    with suppress(OSError, ValueError):  # a command need not write what it was asked to
        row.output_bytes = work.output.stat().st_size
        row.image_bytes = image_bytes(work.output) if work.is_cuda else {}
