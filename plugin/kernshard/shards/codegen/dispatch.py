"""What the dispatch of a `function` family holds."""

from kernshard.core.arch import format_targets
from kernshard.shards.plan import FamilyPlan, Plan, Shard
from kernshard.shards.plan.devices import Refusal, withheld
from kernshard.spec import Family, Key


def dispatch_values(plan: Plan, entry: FamilyPlan, shards: list[Shard]) -> dict[str, object]:
    """The values for its template."""
    family, found = entry.family, withheld(entry, shards, plan.targets)
    # Row 0 refuses nothing. The others come in the order of the keys, which no job count changes.
    numbers: dict[tuple[Refusal, ...], int] = {(None,) * len(found.gpus): 0}
    row_of = {
        key: numbers.setdefault(found.refusals[key], len(numbers))
        for key in (family.all_keys() if found.refusals else ())
        if key in found.refusals
    }
    columns = _columns(found.gpus, list(numbers))
    return {
        "family": family,
        "shards": shards,
        "slots": _slots(family, shards, row_of),
        "first_gpus": list(columns),
        "refusals": list(zip(*columns.values(), strict=True)) if row_of else [],
    }


def _slots(family: Family, shards: list[Shard], rows: dict[Key, int]) -> list[tuple[int, ...]]:
    """For every key, its shard and its place in it; the shard is -1 for a pruned key.

    Its row of refusals follows, if any key has one.
    """
    places = {
        key: (number, position)
        for number, shard in enumerate(shards)
        for position, instantiation in enumerate(shard.instantiations)
        for key in instantiation.keys
    }
    if not rows:
        return [places.get(key, (-1, 0)) for key in family.all_keys()]
    return [(*places.get(key, (-1, 0)), rows.get(key, 0)) for key in family.all_keys()]


def _columns(gpus: tuple[int, ...], rows: list[tuple[Refusal, ...]]) -> dict[int, list[str | None]]:
    """One for each run of GPUs that are treated alike, by the first of them."""
    last: list[str | None] = [None] * len(rows)
    columns = {0: last}
    for gpu, refusals in zip(gpus, zip(*rows, strict=True), strict=True):
        if (column := list(map(_pruned_for, refusals))) != last:
            columns[gpu] = last = column
    return columns


def _pruned_for(refusal: Refusal) -> str | None:
    if refusal is None:
        return None
    return f"target {format_targets(refusal)}" if refusal else "this GPU"
