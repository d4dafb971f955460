"""A report as one HTML page that needs nothing else."""

import math
from functools import cache
from pathlib import Path

import jinja2

from kernshard.core.templating import template_environment
from kernshard.core.units import format_seconds, format_size
from kernshard.report.limits import LIMITS
from kernshard.report.summary import Summary, cells
from kernshard.report.trace import lanes

_COLOURS = 6


def html(summary: Summary) -> str:
    report = summary.report
    groups = dict.fromkeys(r.family or r.library for r in report.runs if r.kind == "compile")
    return render(
        "report.html",
        summary=summary,
        report=report,
        reasons=LIMITS,
        bars=list(lanes(report)),
        colours={name: index % _COLOURS for index, name in enumerate(groups)},
    )


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)


def _ticks(seconds: float) -> list[tuple[float, str]]:
    """Round times from zero to `seconds`, with their labels."""
    unit, name = (60, "min") if seconds > 600 else (1, "s")
    span = max(seconds / unit, 0.01)
    power = 10.0 ** math.floor(math.log10(span / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 7)
    return [(i * step * unit, f"{i * step:g} {name}") for i in range(int(span / step) + 1)]


@cache
def _environment() -> jinja2.Environment:
    environment = template_environment(Path(__file__).parent / "templates", autoescape=True)
    environment.filters |= {
        "seconds": format_seconds,
        "size": format_size,
        "cells": cells,
        "ticks": _ticks,
    }
    return environment
