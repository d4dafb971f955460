"""A report as terminal text and as Markdown."""

import io
import re
import shutil

from kernshard.report.summary import Summary, Table

_TEXT_ROWS = 10
# With cells of this length at most, the Markdown stays far below GitHub's 1 MiB for a summary.
_MARKDOWN_ROWS = 50
_CELL_LENGTH = 240


def brief(summary: Summary) -> str:
    """The few lines that end a build."""
    facts = "; ".join(f"{name}: {value}" for name, value in summary.facts.items())
    return _printable([summary.headline, facts, *summary.notes, *summary.broken_budgets])


def text(summary: Summary) -> str:
    facts = [f"  {name + ':':<13}{value}" for name, value in summary.facts.items()]
    lines = _printable([summary.headline, *facts, *summary.notes, *summary.broken_budgets])
    return lines + "".join(f"\n{text_table(table, _TEXT_ROWS)}" for table in summary.tables)


def text_table(table: Table, most_rows: int | None = None) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable

    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(table.columns):
        grid.add_column(
            column, justify="right" if index else "left", overflow="fold", no_wrap=index > 0
        )
    for row in table.rows[:most_rows]:
        grid.add_row(*map(_cell, row))
    output = io.StringIO()
    # Only the first column folds, and never so far that it cannot be read.
    first, *others = (
        max(map(len, c)) for c in zip(table.columns, *table.rows[:most_rows], strict=True)
    )
    width = max(
        shutil.get_terminal_size((120, 24)).columns, min(first, 32) + sum(w + 3 for w in others)
    )
    Console(file=output, width=width, markup=False, emoji=False, highlight=False).print(grid)
    body = "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())
    return f"{table.title}\n{body}{_left_out(table, most_rows)}"


def markdown(summary: Summary) -> str:
    items = [
        *(f"**{_escaped(line)}**" for line in summary.broken_budgets),
        *(f"{name}: {_escaped(value)}" for name, value in summary.facts.items()),
        *map(_escaped, summary.notes),
    ]
    parts = [f"## {_escaped(summary.headline)}\n", "".join(f"- {item}\n" for item in items)]
    for table in summary.tables:
        rule = ("---", *["--:"] * (len(table.columns) - 1))
        rows = [table.columns, rule, *(map(_escaped, row) for row in table.rows[:_MARKDOWN_ROWS])]
        parts += [f"### {table.title}\n", "".join(f"| {' | '.join(row)} |\n" for row in rows)]
        parts += filter(None, [_left_out(table, _MARKDOWN_ROWS)])
    return "\n".join(parts)


def _left_out(table: Table, most_rows: int | None) -> str:
    rest = len(table.rows) - len(table.rows[:most_rows])
    return f"and {rest:,} more, in the HTML report\n" if rest else ""


def _cell(text: str) -> str:
    """One line of bounded length, with no control character that a terminal would obey."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= _CELL_LENGTH else f"...{text[-_CELL_LENGTH:]}"


def _printable(lines: list[str]) -> str:
    return "".join(f"{_cell(line)}\n" for line in lines)


def _escaped(text: str) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    special = r"[<>&\\`*\[\]|~$#@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])"
    return re.sub(special, lambda found: entities.get(found[0], f"\\{found[0]}"), _cell(text))
