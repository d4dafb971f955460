"""What it costs to compile a family: the checked-in `kernshard-costs.json`, or a default.

Released fields keep their names and meanings. New ones need defaults, so that old files open.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from kernshard.core.files import read_stored

VERSION = 1
FILE_NAME = "kernshard-costs.json"
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e15)]


class Seconds(msgspec.Struct, frozen=True):
    """CPU time: once for the host, once for each tier, and once for each cubin."""

    host: _Amount = 0.0
    tier: _Amount = 0.0
    cubin: _Amount = 0.0


class FamilyCosts(msgspec.Struct, frozen=True):
    """The defaults are in the proportions of a CUTLASS GEMM."""

    file: Seconds = Seconds(4.0, 4.0)
    instantiation: Seconds = Seconds(0.2, 1.1, 0.35)
    file_bytes: _Amount | None = None
    instantiation_bytes: _Amount = 0.0
    weights: dict[str, dict[str, _Amount]] = {}
    """By axis and label, what multiplies the cost of an instantiation. Missing ones are 1."""
    unshared: dict[str, Seconds] = {}
    """By axis, the further cost when its label differs from that of the key before."""
    source_bytes: dict[str, _Amount] | msgspec.UnsetType = msgspec.UNSET
    """For a `sources` family, each file's peak memory."""


class Costs(msgspec.Struct, frozen=True):
    version: int = VERSION
    families: dict[str, FamilyCosts] = {}


def read_costs(folder: Path) -> Costs:
    file = folder / FILE_NAME
    return read_stored(file, Costs, VERSION, "costs file") if file.exists() else Costs()


def with_shipped(costs: Costs, templates: Mapping[str, Path]) -> Costs:
    """Adds what was measured for each family's template, given the folder of that."""
    shipped = {
        name: found
        for name, folder in templates.items()
        if (found := read_costs(folder).families.get(folder.name))
    }
    return Costs(families=shipped | costs.families)
