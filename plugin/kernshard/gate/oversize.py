"""Explains a link that failed because there was too much device code."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from kernshard.core.units import GIB, format_size
from kernshard.gate.outputs import image_bytes

_TOO_MUCH = 1.9 * GIB


def oversize_notes(build_dir: Path, families: Mapping[str, str]) -> list[str]:
    """The linker reports only a relocation that it cannot make. `families` is by shard name.

    The objects are read, since those of earlier builds are in the link too.
    """
    sizes = {file: file.stat().st_size for file in build_dir.rglob("*.cu.o")}
    by_family: Counter[str] = Counter()
    by_target: Counter[str] = Counter()
    for file in filter(sizes.get, sizes) if sum(sizes.values()) >= _TOO_MUCH else ():
        images = image_bytes(file)
        by_target.update(images)
        by_family[families.get(file.name.removesuffix(".cu.o"), "no family")] += sum(
            images.values()
        )
    if by_target.total() < _TOO_MUCH:
        return []
    return [
        f"The link failed with {format_size(by_target.total())} of device code; one library can "
        "hold 2 GiB. Prune it, split the library, or compile with --compress-mode=size.",
        f"The largest families are {_largest(by_family)}.",
        f"The largest targets are {_largest(by_target)}.",
    ]


def _largest(sizes: Counter[str]) -> str:
    return ", ".join(f"{name} {format_size(size)}" for name, size in sizes.most_common(3))
