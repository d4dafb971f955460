"""Runs a build under the gate."""

import py_compile
import signal
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from kernshard.core.machine import memory_gauge, usable_cores
from kernshard.core.planned import library_plans
from kernshard.driver.digests import Digests
from kernshard.driver.retarget import Retargeting
from kernshard.driver.store import Store
from kernshard.gate import client
from kernshard.gate.caches import Caches
from kernshard.gate.connection import Services
from kernshard.gate.estimates import Estimator
from kernshard.gate.ledger import Ledger
from kernshard.gate.parent import Parent
from kernshard.gate.progress import Progress
from kernshard.gate.scheduler import Scheduler
from kernshard.gate.server import Server
from kernshard.gate.work import Describer
from kernshard.spec import Spec


@dataclass(frozen=True)
class Session:
    spec: Spec
    build_dir: Path
    started: datetime
    scheduler: Scheduler
    server: Server
    caches: Caches
    unknown_options: Counter[str]
    env: dict[str, str]
    """What the build's commands need in order to find the gate."""

    @property
    def client(self) -> str:
        """The file that stands in for a command."""
        return self.env["_KERNSHARD_CLIENT"]


@contextmanager
def gated(
    spec: Spec,
    build_dir: Path,
    history: Path,
    store: Store | None,
    keep_going: bool,
    links: Mapping[str, Path] | None = None,
    quiet: bool = False,
    is_wanted: Callable[[], bool] | None = None,
    retargeting: Retargeting | None = None,
) -> Iterator[Session]:
    """By default the build is wanted while this process has its parent: pip may be killed.

    `links` has a link with a steady name for each temporary folder that commands may name.
    """
    settings, is_wanted = spec.settings, is_wanted or Parent().is_waiting
    with ExitStack() as stack:
        # A compiler that is killed leaves its temporary files behind.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="kernshard-", ignore_cleanup_errors=True)
        )

        roots = {"source": spec.file.parent, "python": Path(sys.prefix)}
        caches = Caches(build_dir, roots, links or {})
        estimator = Estimator(history)
        stack.callback(estimator.save)
        ledger = stack.enter_context(closing(Ledger()))
        scheduler = Scheduler(
            settings.job_count,
            settings.memory_bytes,
            memory_gauge(),
            estimator,
            ledger,
            caches,
            keep_going,
        )
        digests = Digests()
        describer = Describer(spec.file.parent, build_dir, digests)
        services = Services(
            scheduler, describer, caches, digests, store, scratch, usable_cores(), retargeting
        )
        progress = Progress(
            scheduler, lambda: [s for p in library_plans(build_dir) for s in p.shards]
        )
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, signal.default_int_handler)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        server = stack.enter_context(
            Server(services, (lambda: None) if quiet else progress.tick, is_wanted)
        )
        variables = {
            client.ADDRESS: server.address,
            "_KERNSHARD_PYTHON": sys.executable,
            # Python would compile a script anew for every command.
            "_KERNSHARD_CLIENT": str(py_compile.compile(client.__file__, f"{scratch}/client.pyc")),
        }
        yield Session(
            spec,
            build_dir,
            datetime.now(timezone.utc),
            scheduler,
            server,
            caches,
            services.unknown_options,
            variables,
        )
