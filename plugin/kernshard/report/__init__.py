"""Explains a build's report, and renders it."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from kernshard.core.files import write_if_changed
from kernshard.core.records import REPORT_FILES, Report
from kernshard.report.page import html
from kernshard.report.summary import Summary, summarize
from kernshard.report.text import markdown, text
from kernshard.report.trace import trace

__all__ = ["FORMATS", "Summary", "summarize", "write_reports"]

FORMATS: dict[str, Callable[[Summary], str]] = {
    "text": text,
    "markdown": markdown,
    "html": html,
    "trace": trace,
    "json": lambda summary: msgspec.json.encode(summary.report).decode() + "\n",
}


def write_reports(report: Report, folder: Path) -> Summary:
    summary = summarize(report)
    for name, file in REPORT_FILES.items():
        write_if_changed(folder / file, FORMATS[name](summary))
    return summary
