"""Leaves a build's report, and tells of it."""

import sys

from kernshard.adapters.workspace.cache import Workspace
from kernshard.core.records import Report
from kernshard.report import write_reports
from kernshard.report.text import brief


def publish(report: Report, workspace: Workspace) -> None:
    try:
        summary = write_reports(report, workspace.report_folder)
    except OSError as error:  # it must not cost a wheel, or hide why there is none
        print(f"warning: no report: {workspace.report_folder}: {error.strerror}", file=sys.stderr)
        return
    lines = [*brief(summary).splitlines(), f"report: {workspace.report_folder / 'report.html'}"]
    print("".join(f"kernshard: {line}\n" for line in lines), end="", file=sys.stderr)
