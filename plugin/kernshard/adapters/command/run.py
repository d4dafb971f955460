"""Runs a command with its compiles under the gate, and leaves a report."""

import errno
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from kernshard.adapters.command import narrowed
from kernshard.adapters.command.child import run_child, signals_held
from kernshard.adapters.command.preload import intercepting, intercepting_library
from kernshard.adapters.command.unseen import Lookout
from kernshard.adapters.workspace import cache_folder, open_store, workspace_of
from kernshard.adapters.workspace.publishing import publish
from kernshard.core.arch import Arch, parse_targets, parse_tiers
from kernshard.core.errors import KernshardError, located
from kernshard.core.records import Report, Status
from kernshard.driver.retarget import Retargeting
from kernshard.driver.toolchain.gpu import present_gpus
from kernshard.gate.account import report_of
from kernshard.gate.session import gated
from kernshard.report.savings import savings_note
from kernshard.shards.targets import native_targets
from kernshard.spec import Spec
from kernshard.spec.settings import JOB_VARIABLES

# Not every command that a build tool starts is gated, so it gets only a few more than may run.
_OFFERED_PER_JOB = 2
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


def run(
    spec: Spec, words: Sequence[str], env: Mapping[str, str], is_wanted: Callable[[], bool]
) -> int:
    """The command's return code, negative for a signal."""
    settings, workspace = spec.settings, workspace_of(spec)
    gpus, tiers = _gpus(spec, env), parse_tiers(settings.tiers)
    env = {**env, **_job_variables(settings.job_count)}
    if gpus or tiers:
        env |= _without_wheel_caches(words)
    workspace.create()
    cache, store, lookout = cache_folder(settings), open_store(settings), Lookout()
    library = intercepting_library(cache, env)
    narrowed.settle_abandoned(cache)

    with signals_held():
        with ExitStack() as stack:
            retargeting = None
            if gpus or tiers:
                journal = stack.enter_context(narrowed.journal(cache))
                project = str(spec.file.parent)
                retargeting = Retargeting(
                    gpus, tiers, project, journal.add_compile, journal.add_link
                )
            session = stack.enter_context(
                gated(
                    spec,
                    workspace.folder,
                    workspace.history_file,
                    store,
                    keep_going=True,  # what a failure ends is the build tool's business
                    is_wanted=is_wanted,
                    retargeting=retargeting,
                )
            )
            try:
                code = run_child(words, env | intercepting(library, session, env), lookout.look)
            except OSError as error:
                print(f"error: {words[0]}: {error.strerror}", file=sys.stderr)
                return _NOT_FOUND if error.errno == errno.ENOENT else _NOT_EXECUTABLE
        report = report_of(session, _status(code), None)
        notes = [*lookout.notes, *_notes(report, retargeting)]
        with suppress(OSError):  # the next build catches up
            workspace.tidy_cache(store)
        if report.runs:
            publish(
                replace(report, notes=report.notes + notes, targets=list(map(str, gpus))), workspace
            )
        else:  # the last build's report is worth more
            print("".join(f"kernshard: {note}\n" for note in notes), end="", file=sys.stderr)
    return code


def _gpus(spec: Spec, env: Mapping[str, str]) -> tuple[Arch, ...]:
    """The other variables that name targets are the project's own to read."""
    named = env.get("KERNSHARD_ARCHS", "").strip()
    with located("--archs" if named else f"{spec.prefix}archs"):
        targets = parse_targets(named or spec.settings.archs_text, {"native": native_targets})
    return tuple(sorted({Arch(target.arch.number) for target in targets}))


def _job_variables(jobs: int) -> dict[str, str]:
    ours, *theirs = JOB_VARIABLES
    return {ours: str(jobs)} | dict.fromkeys(theirs, str(_OFFERED_PER_JOB * jobs))


def _without_wheel_caches(words: Sequence[str]) -> dict[str, str]:
    """A wheel in pip's or uv's cache would be taken for the project's whole one."""
    has_pip = any(Path(word).name.startswith("pip") for word in words) and "uv" not in words[:1]
    if has_pip and any(word.startswith("--cache-dir") for word in words):
        raise KernshardError(
            "--cache-dir would let pip keep a wheel that lacks some of its images\n"
            "  Leave it out, or leave out --archs and --tiers."
        )
    return {"PIP_NO_CACHE_DIR": "1", "UV_NO_CACHE": "1"}


def _status(code: int) -> Status:
    return "succeeded" if not code else "interrupted" if code < 0 else "failed"


def _notes(report: Report, retargeting: Retargeting | None) -> list[str]:
    if not retargeting or not retargeting.gpus:
        return [*savings_note(report, present_gpus), *(retargeting.notes if retargeting else ())]
    if not retargeting.has_met_nvcc:
        return [
            "No CUDA file was compiled in Kernshard's sight, so --archs changed nothing. The files "
            "may have been up to date, or come from a wheel, a container or a build with its own "
            "gate."
        ]
    return retargeting.notes
