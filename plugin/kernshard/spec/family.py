"""A family, checked and ready to plan."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from kernshard.core.arch import Arch
from kernshard.core.bounds import FAMILY_TEXT, KEY_TEXT
from kernshard.core.errors import KernshardError
from kernshard.spec.code_template import CodeTemplate
from kernshard.spec.expression import Expression, cpp_text
from kernshard.spec.sources import Sources

Label = bool | int | str
Key = tuple[Label, ...]
"""One label for each axis, in the family's order."""

Option = Label | tuple[int | str, ...]
Language = Literal["cuda", "cxx"]
Form = Literal["function", "instantiate", "sources"]


@dataclass(frozen=True)
class Axis:
    name: str
    values: dict[Label, Label]
    """What each label puts into `function`. The labels are all of one type."""
    fields: dict[str, dict[Label, Label]] = field(default_factory=dict)
    """If its entries are tables: each field's value, by label."""
    default: Label | None = None

    @cached_property
    def places(self) -> dict[Label, int]:
        """Where each label stands in the spec's order."""
        return {label: place for place, label in enumerate(self.values)}

    @property
    def columns(self) -> dict[str, dict[Label, Label]]:
        """What expressions see of it: by name and label, a value."""
        own = {self.name: {label: label for label in self.values}}
        return own | {f"{self.name}.{name}": column for name, column in self.fields.items()}


@dataclass(frozen=True)
class Narrowing:
    """What `only` and `only-called` leave of a family."""

    description: str
    condition: Expression | None
    keys: frozenset[Key] | None
    """None is any key."""


@dataclass(frozen=True)
class Family:
    name: str
    place: str
    """Its file and dotted key, for messages."""
    form: Form
    language: Language
    definitions: tuple[str, ...]
    """Paths from `folder`, or `<names>` on the include path. So are the next two."""
    declarations: tuple[str, ...]
    helpers: tuple[str, ...]
    function: CodeTemplate
    """The text of a key. For `sources` that is its one label, the file."""
    signature: str
    axes: tuple[Axis, ...]
    derived: dict[str, Expression]
    where: tuple[Expression, ...]
    """All must hold: a template's own, and the project's."""
    tiers: tuple[Arch, ...]
    shard_size: int | None
    compile_options: tuple[str, ...]
    libraries: tuple[str, ...]
    folder: Path
    """Where its relative headers start."""
    template_file: Path | None
    options: dict[str, Option]
    sources: Sources | None = None
    narrowing: Narrowing | None = None
    safe_to_copy: tuple[str, ...] = ()
    tiers_may_change: tuple[str, ...] | bool = ()
    """The files that are meant to read differently for a target than for its tier, or all."""

    @property
    def exports(self) -> bool:
        """Whether the project calls its instantiations by name, with no dispatch of ours."""
        return self.form != "function"

    @property
    def packs_sources(self) -> bool:
        return self.sources is not None and (self.shard_size or 1) > 1

    @property
    def conditions(self) -> str:
        """Ends a sentence that says how many keys were built."""
        text = f", from tiers {', '.join(map(str, self.tiers))}" if self.tiers else ""
        text += "".join(f", where {condition.text}" for condition in self.where) + "."
        if self.narrowing:
            text += f" This build is narrowed by {self.narrowing.description}."
        return text

    @cached_property
    def key_count(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    def all_keys(self) -> Iterator[Key]:
        """Every key. The last axis changes fastest."""
        return itertools.product(*(axis.values for axis in self.axes))

    def labels(self, key: Key) -> dict[str, Label]:
        return {axis.name: label for axis, label in zip(self.axes, key, strict=True)}

    def key_text(self, key: Key) -> str:
        """As the dispatch's `to_string` writes it."""
        return ", ".join(f"{name}={cpp_text(label)}" for name, label in self.labels(key).items())

    @cached_property
    def columns(self) -> dict[str, tuple[int, dict[Label, Label]]]:
        """For each axis and field, its place in a key and its value for each label."""
        return {
            name: (index, column)
            for index, axis in enumerate(self.axes)
            for name, column in axis.columns.items()
        }

    def names_behind(self, names: Iterable[str]) -> list[str]:
        """`names` and all that they are derived from, each after what it reads."""
        needed = set(names)
        for name in reversed(self.derived):
            if name in needed:
                needed.update(self.derived[name].names)
        return [name for name in (*self.columns, *self.options, *self.derived) if name in needed]

    def values(self, key: Key, names: Iterable[str]) -> dict[str, Option]:
        """The labels, fields, options and derived values of `key`, for a `names_behind`."""
        found: dict[str, Option] = {}
        for name in names:
            if name in self.columns:
                index, column = self.columns[name]
                found[name] = column[key[index]]
            elif name in self.options:
                found[name] = self.options[name]
            elif isinstance(value := self.derived[name](found), Label):
                found[name] = value
            else:
                raise KernshardError(f"{name} is {value!r}, not an integer, a boolean or C++ text")
        return found

    @cached_property
    def _behind_text(self) -> list[str]:
        """What placeholders read, but for the axes themselves: those stand for their C++ text."""
        return self.names_behind(set(self.function.names) - {axis.name for axis in self.axes})

    def instantiation(self, key: Key) -> str:
        values = self.values(key, self._behind_text)
        for axis, label in zip(self.axes, key, strict=True):
            values[axis.name] = axis.values[label]
        return self.function.render(values, min(KEY_TEXT, FAMILY_TEXT // self.key_count))

    def instantiation_if_any(self, key: Key) -> str:
        """For a pruned key, whose placeholders may fail, as by dividing by zero."""
        try:
            return self.instantiation(key)
        except KernshardError:
            return ""
