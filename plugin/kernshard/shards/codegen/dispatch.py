"""What the dispatch of a `function` family holds."""

from kernshard.shards.plan import FamilyPlan, Plan, Shard
from kernshard.spec import Family


def dispatch_values(plan: Plan, entry: FamilyPlan, shards: list[Shard]) -> dict[str, object]:
    """The values for its template."""
    return {"family": entry.family, "shards": shards, "slots": _slots(entry.family, shards)}


def _slots(family: Family, shards: list[Shard]) -> list[tuple[int, int]]:
    """For every key, its shard and its place in it; the shard is -1 for a pruned key."""
    places = {
        key: (number, position)
        for number, shard in enumerate(shards)
        for position, instantiation in enumerate(shard.instantiations)
        for key in instantiation.keys
    }
    return [places.get(key, (-1, 0)) for key in family.all_keys()]
