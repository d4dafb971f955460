"""Reads a family's `axes`."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from kernshard.core.bounds import AXES, FAMILY_KEYS, NUMBER
from kernshard.core.errors import KernshardError, Problems, choices
from kernshard.spec.expression import cpp_text
from kernshard.spec.family import Axis, Label
from kernshard.spec.names import check_name, identifier, type_name
from kernshard.spec.pasted import check_code

CUDA_NAMES = ("tier", "target", "suffix", "tiers")
"""What conditions see of the architecture. An axis may take one of the last two names."""
WHERE_NAMES = {"tier", "target", "family", "none", "None", "True", "False", "in", "is", "self"}
_GENERATED_TYPES = {"Key", "Function"}
_CONTROL = re.compile(r"[\x00-\x08\n-\x1f\x7f-\x9f]")


def read_axes(table: dict[str, Any], place: str, problems: Problems) -> tuple[Axis, ...]:
    """Those that have no mistake."""
    if len(table) > AXES:
        problems.add(place, f"{len(table):,} axes are over the limit of {AXES}; use fields")
        return ()
    with problems.at(place):
        _check_count(math.prod(len(e) for e in table.values() if isinstance(e, list | dict)))
    axes: dict[str, Axis] = {}
    for name, entry in table.items():
        with problems.at(f"{place}.{name}"):
            if twin := axes.get(type_name(name)):
                raise KernshardError(f"C++ cannot tell this axis from {twin.name!r}; rename one")
            axes[type_name(name)] = _axis(name, entry)
    return tuple(axes.values())


def file_axis(files: Sequence[str]) -> Axis:
    """The one axis of a `sources` family."""
    _check_count(len(files))
    paths: dict[Label, PurePath] = {file: PurePath(file) for file in files}
    fields = {part: {f: getattr(p, part) for f, p in paths.items()} for part in ("name", "stem")}
    return Axis("file", {file: file for file in paths}, fields)


def _check_count(keys: int) -> None:
    if keys > FAMILY_KEYS:
        raise KernshardError(
            f"{keys:,} keys are over the limit of {FAMILY_KEYS:,}\n"
            "  Split the family, or write axes that `where` prunes together as one list of tables."
        )


def _axis(name: str, entry: object) -> Axis:
    check_name(name, WHERE_NAMES)
    if type_name(name) in _GENERATED_TYPES:
        raise KernshardError(f"the name {name!r} is reserved; choose another")
    if not isinstance(entry, list | dict):
        raise KernshardError('expected a list, like [32, 64], or a table, like { f32 = "float" }')
    if not entry:
        raise KernshardError("an axis needs at least one value")

    values = list(entry.values()) if isinstance(entry, dict) else entry
    if any(isinstance(value, dict) for value in values):
        fields = _fields(values)
        rows = zip(*fields.values(), strict=True)
        labels = _labels(list(entry if isinstance(entry, dict) else map(_row_label, rows)))
        columns = {n: dict(zip(labels, column, strict=True)) for n, column in fields.items()}
        return Axis(name, dict(zip(labels, labels, strict=True)), columns)
    values = list(map(_checked, values))
    labels = _labels(list(entry))
    return Axis(name, dict(zip(labels, labels if isinstance(entry, list) else values, strict=True)))


def _checked(value: object) -> Label:
    if not isinstance(value, Label) or value == "":
        raise KernshardError(f"{value!r} is not an integer, a boolean or C++ text")
    if isinstance(value, str):
        check_code(value)
    elif abs(value) >= NUMBER:
        raise KernshardError("a number is over the limit of 64 bits")
    return value


def _fields(rows: list[Any]) -> dict[str, list[Label]]:
    """The values of each field, from entries that are tables."""
    first = next(row for row in rows if isinstance(row, dict))
    if not first:
        raise KernshardError("an entry that is a table needs a field, like { m = 64 }")
    for row in rows:
        if not isinstance(row, dict) or row.keys() != first.keys():
            raise KernshardError(
                f"every entry needs the same fields ({', '.join(first)}), and one is {row!r}"
            )
    fields = {}
    for name in first:
        check_name(name, set())
        fields[name] = [_checked(row[name]) for row in rows]
        if len(set(map(type, fields[name]))) > 1:
            raise KernshardError(
                f"the field {name} mixes types: {fields[name]}\n"
                "  Make all of its values integers, all booleans or all text."
            )
    return fields


def _row_label(row: tuple[Label, ...]) -> str:
    return ("x" if all(type(value) is int for value in row) else "_").join(map(cpp_text, row))


def _labels(written: list[Label]) -> list[Label]:
    """Labels of one type. TOML's keys are always text, so "64" counts as the number."""
    texts = list(map(cpp_text, written))
    if broken := [text for text in texts if _CONTROL.search(text)]:
        raise KernshardError(f"the label {broken[0]!r} has a line break or a control character")
    labels: list[Label]
    if all(text in {"true", "false"} for text in texts):
        labels = [text == "true" for text in texts]
    elif all(re.fullmatch(r"-?[0-9]{1,18}", text) for text in texts):
        labels = [int(text) for text in texts]
    else:
        labels = list(texts)

    names = [identifier(label) if isinstance(label, str) else label for label in labels]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        first, second, *_ = (label for label, n in zip(labels, names, strict=True) if n == name)
        if first == second:
            raise KernshardError(f"{first!r} is listed twice")
        raise KernshardError(
            f"{first!r} and {second!r} would both be {name} in C++\n"
            '  Give each a label: { label = "C++ text" }.'
        )
    return labels


def with_defaults(axes: Sequence[Axis], defaults: Mapping[str, Label]) -> tuple[Axis, ...]:
    """As in C++, only the last parameters can have defaults."""
    names = [axis.name for axis in axes]
    if unknown := [name for name in defaults if name not in names]:
        raise KernshardError(f"unknown axis {unknown[0]!r}{choices(unknown[0], 'axes', names)}")
    if lacking := [name for name in names[len(names) - len(defaults) :] if name not in defaults]:
        raise KernshardError(f"axes with defaults come last, and {lacking[-1]} has none")

    def with_default(axis: Axis) -> Axis:
        labels, text = {cpp_text(label): label for label in axis.values}, defaults[axis.name]
        if cpp_text(text) not in labels:
            listing = choices(cpp_text(text), "its labels", labels)
            raise KernshardError(f"{text!r} is not a label of {axis.name}{listing}")
        return replace(axis, default=labels[cpp_text(text)])

    return tuple(with_default(axis) if axis.name in defaults else axis for axis in axes)
