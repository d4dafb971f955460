"""Remembers how a library was cut into shards, since the store has the steps of those very shards.

It is kept in the store by the project's name, so that it reaches other checkouts and machines.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kernshard.driver.digests import digest_of, file_digest
from kernshard.driver.store import Store
from kernshard.shards.plan import FamilyPlan, Plan
from kernshard.shards.plan.keeping import Cut, cut_of
from kernshard.spec import Family

_INCLUDE = re.compile(r'#\s*include\s*"([^"\n]+)"')


class _Entry(msgspec.Struct):
    headers: str
    cuts: list[Cut]


@dataclass(frozen=True)
class LastPlan:
    store: Store
    project: str
    library: str
    families: Sequence[FamilyPlan]

    def recall(self) -> tuple[list[Cut], bool]:
        """Its shards, and whether their headers have been edited since."""
        cuts, is_edited = [], False
        for family in self._generated():
            for data in self.store.get(self._key(family)) or ():
                entry = msgspec.json.decode(data, type=_Entry)
                cuts += entry.cuts
                is_edited |= entry.headers != _headers_digest(family.family)
        return cuts, is_edited

    def remember(self, plan: Plan) -> None:
        """A build with `only` leaves the last whole plan as it is."""
        for entry in self._generated():
            if not entry.family.narrowing:
                cuts = [cut_of(s) for s in plan.shards if s.family.name == entry.family.name]
                data = msgspec.json.encode(_Entry(_headers_digest(entry.family), cuts))
                self.store.put(self._key(entry), [data])

    def _generated(self) -> list[FamilyPlan]:
        return [entry for entry in self.families if not entry.family.sources]

    def _key(self, entry: FamilyPlan) -> str:
        tiers = sorted({tier for group in entry.groups for tier in group.tiers})
        shape = _Entry.__struct_fields__, Cut.__struct_fields__
        return digest_of(shape, self.project, self.library, entry.family.name, tiers)


def _headers_digest(family: Family) -> str:
    """Of those that can be found without the include path. A miss costs no more than time."""
    files = [family.folder / name for name in (*family.declarations, *family.definitions)]
    digests: dict[Path, str] = {}
    for file in files:
        with suppress(OSError, ValueError):
            if (file := file.resolve()) not in digests:
                digests[file] = file_digest(file)
                names = _INCLUDE.findall(file.read_text(errors="replace"))
                files += [folder / n for n in names for folder in (file.parent, family.folder)]
    return digest_of(*digests.values())
