"""`kernshard report`: finds the report that is meant, and prints it."""

from collections.abc import Mapping
from pathlib import Path

from kernshard.core.errors import KernshardError
from kernshard.core.records import REPORT_FILES, Report, read_report
from kernshard.report import FORMATS, summarize
from kernshard.spec.dispatch_log import read_calls


def print_report(
    source: Path, form: str, baseline: Path | None, log: Path | None, env: Mapping[str, str]
) -> None:
    """Fails afterwards if a budget is broken."""
    log = log or (Path(named) if (named := env.get("KERNSHARD_DISPATCH_LOG")) else None)
    summary = summarize(
        _report_of(source, env),
        _report_of(baseline, env) if baseline else None,
        read_calls(log) if log else None,
    )
    print(FORMATS[form](summary), end="")
    if summary.broken_budgets:
        raise KernshardError(*summary.broken_budgets)


def _report_of(source: Path, env: Mapping[str, str]) -> Report:
    """`source` is a report, a folder that holds one, or a project."""
    if not source.exists():
        raise KernshardError(f"there is no {source}\n  Name a project's folder, or a report.json.")
    saved = source / REPORT_FILES["json"] if source.is_dir() else source
    if source.suffix != ".toml" and saved.exists():
        return read_report(saved)

    from kernshard.adapters.workspace import workspace_of
    from kernshard.spec.project import spec_near  # slow to import, and only a project needs it

    spec = spec_near(source, env)
    file = workspace_of(spec).report_folder / REPORT_FILES["json"]
    if not file.exists():
        raise KernshardError(
            f"{source}: there is no report at {file}\n"
            "  Build the project first. Name its source folder, or a report.json."
        )
    report = read_report(file)
    report.budgets = spec.budgets
    return report
