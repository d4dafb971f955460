"""The order of a library's shards in the link, which is the order of their start-up code."""

from collections.abc import Sequence

from kernshard.core.arch import Image
from kernshard.shards.plan import Shard
from kernshard.spec import Family

_Place = tuple[int, ...]


def in_link_order(families: Sequence[Family], shards: Sequence[Shard]) -> list[Shard]:
    """Family by family, in an order that neither the job count nor the costs change.

    Only the dispatch calls the shards of `function` families, so those stay longest first.
    """
    ordered = [shard for shard in shards if not shard.family.exports]
    for family in (family for family in families if family.exports):
        ordered += _by_keys(family, [s for s in shards if s.family.name == family.name])
    return ordered


def _by_keys(family: Family, shards: list[Shard]) -> list[Shard]:
    def place(shard: Shard) -> _Place:
        key = shard.instantiations[0].keys[0]
        return tuple(axis.places[label] for axis, label in zip(family.axes, key, strict=True))

    shards = sorted(shards, key=place)
    if family.sources or family.shard_size:
        return shards
    # Keys with other images never share a shard. To mix them as far as the cuts allow would make
    # the order depend on the cuts.
    groups: dict[tuple[Image, ...], list[Shard]] = {}
    for shard in shards:
        groups.setdefault(shard.images, []).append(shard)
    return [shard for group in groups.values() for shard in group]
