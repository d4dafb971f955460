"""A shard's first line, which tells the driver what the plan says about it."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kernshard.core.arch import Image, parse_tier
from kernshard.driver.command import Command
from kernshard.driver.options import Role

_MARKER = "// kernshard: "
PROJECT_FILE = "project.txt"
"""In a library's folder: the spec's folder, which would make a shard differ between checkouts."""


@dataclass(frozen=True)
class Directive:
    """Architectures are spelled as tiers are. Fields with their default are not written."""

    library: str
    family: str
    gencodes: list[str] = field(default_factory=list)
    """One for each planned image."""
    options: str = ""
    """A digest of the family's `compile-options`, if it has any."""

    table: str = ""
    """The symbol that lists the keys' functions, in a `function` family."""
    is_pinned: bool = False
    """Whether `shard-size` cuts the family, so that the job count does not."""
    checks_headers: bool = False
    """Set in one shard of a family that may have several."""
    safe_to_copy: list[str] = field(default_factory=list)

    tiers: list[str] = field(default_factory=list)
    stand_ins: list[list[str]] = field(default_factory=list)
    """Each tier with each other architecture that gets its code."""
    compared: list[list[str]] = field(default_factory=list)
    """Those of them whose text this shard compares."""
    meant: list[str] | bool = False
    """The files that may differ there, or all."""

    files: list[str] = field(default_factory=list)
    """Those that a shard of a `sources` family stands for, by their paths from `project`."""
    has_targets: bool = False
    """Whether they would have been built for the targets, besides any gencodes of their own."""
    ignored: list[str] = field(default_factory=list)
    """The gencodes that CMake gives them for want of any targets that it knows."""
    wanted: dict[str, list[str]] | None = None
    """By architecture, the tiers for which `where` holds. None if the family changes no image."""

    project: str = ""
    """The spec's folder. It is read from `PROJECT_FILE`."""

    @property
    def paths(self) -> list[str]:
        return [os.path.normpath(Path(self.project, file)) for file in self.files]

    @property
    def images(self) -> set[Image]:
        return set(map(read_gencode, self.gencodes))

    @property
    def line(self) -> str:
        plain = asdict(Directive("", ""))
        return _MARKER + json.dumps({k: v for k, v in asdict(self).items() if v != plain[k]})


def read_gencode(text: str) -> Image:
    """As `Image.gencode` writes it."""
    tier, code = text.removeprefix("arch=").split(",code=")
    return Image(parse_tier(tier), code.startswith("compute"), parse_tier(code))


def read_directive(command: Command, folder: Path) -> Directive | None:
    """None for the other files of a target that shards have joined."""
    source = folder / command.source
    if not command.having(Role.COMPILE) or not source.is_file():
        return None
    with source.open(errors="replace") as file:
        line = file.readline()
    if not line.startswith(_MARKER):
        return None
    project = os.fsdecode(source.parents[1].joinpath(PROJECT_FILE).read_bytes())
    return Directive(**json.loads(line.removeprefix(_MARKER)), project=project)
