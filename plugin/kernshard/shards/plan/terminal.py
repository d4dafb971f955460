"""A plan, for people."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePath

from rich.console import Console
from rich.table import Table

from kernshard.core.arch import Image, format_targets
from kernshard.core.units import count
from kernshard.shards.plan.describe import coverage_warning, summary, why_pruned
from kernshard.shards.plan.model import Plan, Shard
from kernshard.shards.plan.sources import left_alone
from kernshard.spec import Family, Key
from kernshard.spec.expression import cpp_text

_MOST_ROWS = 200


def print_plan(plan: Plan) -> None:
    # Labels are the user's text, so nothing in them is markup.
    console = Console(markup=False, emoji=False, highlight=False)
    targets = f" for targets {format_targets(plan.targets)}" if plan.targets else ""
    console.print(
        f"{count(len(plan.shards), 'shard')}{targets} on {count(plan.jobs, 'job')}", style="bold"
    )
    if plan.shards:
        table = Table(box=None, pad_edge=False, padding=(0, 1))
        for title in ("Shard, longest first", "Size", "Images", "Keys"):
            table.add_column(title, overflow="fold", justify="right" if title == "Size" else "left")
        table.columns[0].no_wrap = True
        rows = _rows(plan.shards)
        for shard, *others in rows[:_MOST_ROWS]:
            size = str(len(shard.instantiations))
            size += f", {shard.threads} threads" if shard.threads > 1 else ""
            if shard.family.sources:
                name = f"{shard.family.name}: {count(len(others) + 1, 'shard')}"
                files = [PurePath(i.text).name for s in (shard, *others) for i in s.instantiations]
                table.add_row(name, size, _images(shard.images), _few(files, "\n"))
            else:
                labels = _keys(shard.family, shard.keys)
                table.add_row(shard.name, size, _images(shard.images), labels)
        console.line()
        console.print(table)
        if rest := sum(map(len, rows[_MOST_ROWS:])):
            console.print(f"and {rest:,} more, which --json lists")
    if not plan.families:
        console.print("The spec declares no family.")

    for entry in plan.families:
        console.line()
        console.print(summary(plan, entry), style="bold")
        alike: dict[tuple[str, tuple[Key, ...]], list[str]] = {}
        for pruned in entry.pruned:
            cause = (why_pruned(entry.family, pruned), pruned.keys)
            alike.setdefault(cause, []).extend([str(pruned.target)] if pruned.target else [])
        for (reason, keys), names in alike.items():
            place = f" for {';'.join(names)}" if names else ""
            total = count(len(keys), "file" if entry.family.sources else "key")
            console.print(f"  {total} pruned{place}: {reason}", soft_wrap=True)
            if len(keys) < entry.family.key_count:
                console.print(f"    {_keys(entry.family, keys)}", style="dim", soft_wrap=True)
        alone: dict[str, list[str]] = {}
        for file, reason in left_alone(plan, entry).items():
            alone.setdefault(reason, []).append(file)
        for reason, files in alone.items():
            console.print(f"  {count(len(files), 'file')} not packed: {reason}", soft_wrap=True)
            console.print(f"    {_few(files)}", style="dim", soft_wrap=True)
        if warning := coverage_warning(plan, entry):
            console.print(f"warning: {warning}", style="yellow", soft_wrap=True)


def _rows(shards: Sequence[Shard]) -> list[list[Shard]]:
    """Shards of one file each are many, so those that look alike share a row."""
    rows: dict[object, list[Shard]] = {}
    for shard in shards:
        is_file = shard.family.sources and len(shard.instantiations) == 1
        alike = (shard.family.name, shard.images, shard.threads) if is_file else shard.name
        rows.setdefault(alike, []).append(shard)
    return list(rows.values())


def _images(images: Sequence[Image]) -> str:
    return "\n".join(
        f"{tier} -> " + " ".join("PTX" if image.is_ptx else str(image) for image in group)
        for tier, group in groupby(images, key=lambda image: image.tier)
    )


def _few(labels: list[str], between: str = ",") -> str:
    return between.join(labels if len(labels) <= 6 else [*labels[:2], "...", labels[-1]])


def _keys(family: Family, keys: Sequence[Key]) -> str:
    """The labels that occur among `keys`, for the axes that they do not use in full."""
    words = []
    for axis, column in zip(family.axes, zip(*keys, strict=True), strict=True):
        used = set(column)
        if len(used) < len(axis.values):
            labels = [cpp_text(label) for label in sorted(used, key=axis.places.__getitem__)]
            words.append(f"{axis.name}={_few(labels)}")
    return " ".join(words) or ("all" if len(keys) == family.key_count else "some of each label")
