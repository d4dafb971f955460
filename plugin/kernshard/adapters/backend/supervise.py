"""Runs one of scikit-build-core's builds under the gate, and leaves its report."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from kernshard.adapters.backend.cmake_args import build_folder
from kernshard.adapters.backend.diagnosis import causes_of_failure
from kernshard.adapters.backend.environment import build_environment
from kernshard.adapters.backend.invocation import Invocation, environment
from kernshard.adapters.backend.isolation import PACKAGES_LINK, link_temporary_folders
from kernshard.adapters.workspace import Workspace, open_store, workspace_of
from kernshard.adapters.workspace.folders import new_place, taking_turns
from kernshard.adapters.workspace.publishing import publish
from kernshard.adapters.workspace.strays import MARK, end_strays
from kernshard.core.errors import KernshardError
from kernshard.core.records import Status
from kernshard.core.resources import STEADY_PACKAGES
from kernshard.driver.toolchain.build_tool import keeps_going
from kernshard.gate.account import report_of
from kernshard.gate.parent import Parent
from kernshard.gate.session import Session, gated
from kernshard.spec.settings import ConfigSettings

Hook = Callable[[ConfigSettings], str]
"""One of scikit-build-core's, which takes the config settings and returns the wheel's name."""


def supervise(call: Invocation, wheel_folder: Path, build: Hook) -> str:
    assert call.skbuild
    parent = Parent()  # before anything slow, during which pip may be killed
    workspace = workspace_of(call.spec)
    workspace.create()
    env = build_environment(call)
    with ExitStack() as stack:
        place = stack.enter_context(new_place(workspace.folder))
        build_dir, config = build_folder(call.skbuild, call.state, place.build_dir), call.config
        if build_dir != place.build_dir:
            stack.enter_context(taking_turns(build_dir))
        # An install that rebuilds on import needs a folder that stays, so it names its own.
        elif not call.skbuild.editable.persistent_install:
            config = config | {"build-dir": str(build_dir).replace("{", "{{").replace("}", "}}")}
        env |= {MARK: place.mark, STEADY_PACKAGES: str(build_dir / PACKAGES_LINK)}
        is_wanted = partial(parent.is_waiting, partial(end_strays, place.mark))
        return _build_gated(
            call, workspace, build_dir, env, lambda: wheel_folder / build(config), is_wanted
        )


def _build_gated(
    call: Invocation,
    workspace: Workspace,
    build_dir: Path,
    env: dict[str, str],
    build: Callable[[], Path],
    is_wanted: Callable[[], bool],
) -> str:
    assert call.skbuild
    store, links = open_store(call.spec.settings), link_temporary_folders(build_dir)
    history, keep_going = workspace.history_file, keeps_going(call.skbuild.build.tool_args)
    session: Session | None = None
    status: Status = "failed"
    wheel = None
    try:
        with (
            gated(
                call.spec, build_dir, history, store, keep_going, links, is_wanted=is_wanted
            ) as session,
            environment(env | session.env),
        ):
            wheel = build()
        status = "succeeded"
        return wheel.name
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
                workspace.tidy_cache(store)
            publish(report, workspace)
