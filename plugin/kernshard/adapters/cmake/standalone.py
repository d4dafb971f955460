"""The gate and the report for a build that the backend did not start.

The build's first command starts this process, which lasts as long as the build tool.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
from msgspec.structs import replace as changed

from kernshard.adapters.workspace import Workspace, open_store, workspace_of
from kernshard.core.errors import KernshardError
from kernshard.core.records import Status
from kernshard.driver.toolchain.build_tool import asked_jobs, keeps_going, options_of
from kernshard.gate.account import report_of
from kernshard.gate.session import Session, gated
from kernshard.gate.work import Work
from kernshard.report import write_reports
from kernshard.spec.project import spec_near
from kernshard.spec.settings import MAX_JOBS


def serve(project: Path, build_dir: Path, tool_id: int, env: Mapping[str, str]) -> None:
    """Prints the gate's address when it is ready, and nothing after that."""
    tool = psutil.Process(tool_id)
    options = options_of(tool.name(), tool.cmdline(), env)
    keep_going = keeps_going(options)
    spec = spec_near(project, env)
    if not spec.settings.jobs and (asked := asked_jobs(options)):
        spec = replace(spec, settings=changed(spec.settings, jobs=min(asked, MAX_JOBS)))

    def is_building() -> bool:
        with suppress(psutil.Error):
            return tool.is_running() and tool.status() != psutil.STATUS_ZOMBIE
        return False

    workspace, store = workspace_of(spec), open_store(spec.settings)
    with suppress(KernshardError, OSError):  # a cache folder that is not to be had stops no build
        workspace.create()
    with gated(
        spec,
        build_dir,
        workspace.history_file,
        store,
        keep_going,
        quiet=True,
        is_wanted=is_building,
    ) as session:
        publisher = _Publisher(session, workspace)
        session.scheduler.on_idle = publisher.if_last
        print(session.server.address, flush=True)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere, stream.fileno())
        session.server.wait()
        publisher.publish()
    with suppress(OSError):  # the next build catches up
        workspace.tidy_cache(store)


class _Publisher:
    def __init__(self, session: Session, workspace: Workspace) -> None:
        self._session = session
        self._workspace = workspace
        self._published = 0

    def if_last(self, work: Work) -> None:
        """Nothing says that a build is over, yet its report must be there when it returns."""
        ends_a_link = work.repeatable or any("ranlib" in word for word in work.command.words)
        if (work.kind == "link" and ends_a_link) or self._status() == "failed":
            self.publish()

    def publish(self) -> None:
        records = self._session.scheduler.records
        if len(records) > self._published:
            with suppress(OSError):  # a file that cannot be written must not stop the build
                report = report_of(self._session, self._status(), None)
                write_reports(report, self._workspace.report_folder)
                self._session.scheduler.estimator.save()
            self._published = len(records)

    def _status(self) -> Status:
        outcomes = {job.outcome for job in self._session.scheduler.records}
        if "failed" in outcomes:
            return "failed"
        return "interrupted" if "interrupted" in outcomes else "succeeded"
