"""Runs one of scikit-build-core's builds under the gate, and leaves its report."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scikit_build_core.builder.builder import Builder

from kernshard.adapters.backend.cmake_args import build_folder
from kernshard.adapters.backend.diagnosis import causes_of_failure
from kernshard.adapters.backend.environment import build_environment
from kernshard.adapters.backend.invocation import Invocation, environment
from kernshard.adapters.workspace import Workspace, workspace_of
from kernshard.adapters.workspace.reuse import BuildFolder
from kernshard.core.errors import KernshardError
from kernshard.core.records import Report, Status
from kernshard.driver.toolchain.build_tool import keeps_going
from kernshard.gate.account import report_of
from kernshard.gate.session import Session, gated
from kernshard.report import write_reports
from kernshard.report.text import brief


def supervise(call: Invocation, wheel_folder: Path, build: Callable[[], str]) -> str:
    """Call `build`, which is one of scikit-build-core's hooks. Returns the wheel's name."""
    assert call.skbuild
    workspace = workspace_of(call.spec)
    env = build_environment(call)
    default = workspace.builds / call.state
    build_dir = build_folder(call.skbuild, call.state, default)
    # An install that rebuilds on import needs a folder that is never evicted, so it names its own.
    if build_dir == default and not call.skbuild.editable.persistent_install:
        env["SKBUILD_BUILD_DIR"] = str(default).replace("{", "{{").replace("}", "}}")
    folder = BuildFolder(
        build_dir, workspace.project, build_dir == default, env, repr(call.skbuild)
    )

    session: Session | None = None
    status: Status = "failed"
    wheel = None
    try:
        with (
            gated(
                call.spec,
                build_dir,
                workspace.history_file,
                env,
                keeps_going(call.skbuild.build.tool_args),
            ) as session,
            environment(env | session.env),
            _after_configure(folder.configured),
        ):
            name = folder.run(build)
        status, wheel = "succeeded", wheel_folder / name
        return name
    except KeyboardInterrupt:
        status = "interrupted"
        raise
    except SystemExit:
        if causes := causes_of_failure(build_dir, env, call.defines):
            raise KernshardError(*causes) from None
        raise
    finally:
        if session:
            report = report_of(session, status, wheel if call.state == "wheel" else None)
            with suppress(OSError):  # the next build catches up
                workspace.trim_cache(call.spec.settings.cache_bytes, grown=bool(report.runs))
            _publish(report, workspace)


@contextmanager
def _after_configure(action: Callable[[], None]) -> Iterator[None]:
    """scikit-build-core has no hook between its configure and its build."""
    build = Builder.build

    def act_and_build(*arguments: Any, **options: Any) -> None:
        action()
        build(*arguments, **options)

    Builder.build = act_and_build  # type: ignore[method-assign]
    try:
        yield
    finally:
        Builder.build = build  # type: ignore[method-assign]


def _publish(report: Report, workspace: Workspace) -> None:
    try:
        summary = write_reports(report, workspace.report_folder)
    except OSError as error:  # it must not cost a wheel, or hide why there is none
        print(f"warning: no report: {workspace.report_folder}: {error.strerror}", file=sys.stderr)
        return
    lines = [*brief(summary).splitlines(), f"report: {workspace.report_folder / 'report.html'}"]
    print("".join(f"kernshard: {line}\n" for line in lines), end="", file=sys.stderr)
