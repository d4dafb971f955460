"""A plan, for people."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Table

from kernshard.arch import Image, format_targets
from kernshard.plan.describe import coverage_warning, summary, why_pruned
from kernshard.plan.model import Plan
from kernshard.spec import Family, Key
from kernshard.spec.expression import cpp_text
from kernshard.units import count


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
        for shard in plan.shards:
            size = str(len(shard.instantiations))
            size += f", {shard.threads} threads" if shard.threads > 1 else ""
            table.add_row(shard.name, size, _images(shard.images), _keys(shard.family, shard.keys))
        console.line()
        console.print(table)

    for entry in plan.families:
        console.line()
        console.print(summary(plan, entry), style="bold")
        alike: dict[tuple[str, tuple[Key, ...]], list[str]] = {}
        for pruned in entry.pruned:
            cause = (why_pruned(entry.family, pruned), pruned.keys)
            alike.setdefault(cause, []).extend([str(pruned.target)] if pruned.target else [])
        for (reason, keys), names in alike.items():
            place = f" for {';'.join(names)}" if names else ""
            console.print(f"  {count(len(keys), 'key')} pruned{place}: {reason}", soft_wrap=True)
            if len(keys) < entry.family.key_count:
                console.print(f"    {_keys(entry.family, keys)}", style="dim", soft_wrap=True)
        if warning := coverage_warning(plan, entry):
            console.print(f"warning: {warning}", style="yellow", soft_wrap=True)


def _images(images: Sequence[Image]) -> str:
    return "\n".join(
        f"{tier} -> " + " ".join("PTX" if image.is_ptx else str(image) for image in group)
        for tier, group in groupby(images, key=lambda image: image.tier)
    )


def _keys(family: Family, keys: Sequence[Key]) -> str:
    """The labels that occur among `keys`, for the axes that they do not use in full."""
    words = []
    for axis, column in zip(family.axes, zip(*keys, strict=True), strict=True):
        used = set(column)
        if len(used) < len(axis.values):
            labels = [cpp_text(label) for label in axis.values if label in used]
            shown = labels if len(labels) <= 6 else [*labels[:2], "...", labels[-1]]
            words.append(f"{axis.name}={','.join(shown)}")
    return " ".join(words) or ("all" if len(keys) == family.key_count else "some of each label")
