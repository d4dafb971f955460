"""Reads one entry of a family's `axes`."""

import re
from collections import Counter

from kernshard.errors import KernshardError
from kernshard.spec.family import Axis, Label
from kernshard.spec.names import check_name, identifier, type_name

_WHERE_NAMES = {"tier", "target", "family", "none", "None", "True", "False", "in", "is", "self"}
_GENERATED_TYPES = {"Key", "Function"}


def read_axis(name: str, entry: object) -> Axis:
    check_name(name, _WHERE_NAMES)
    if type_name(name) in _GENERATED_TYPES:
        raise KernshardError(f"the name {name!r} is reserved; choose another")

    if isinstance(entry, list):
        pairs = [(value, value) for value in entry]
    elif isinstance(entry, dict):
        pairs = list(entry.items())
    else:
        raise KernshardError('expected a list, like [32, 64], or a table, like { f32 = "float" }')
    if not pairs:
        raise KernshardError("an axis needs at least one value")
    for _, value in pairs:
        if not isinstance(value, Label) or value == "":
            raise KernshardError(f"{value!r} is not an integer, a boolean or C++ text")

    labels = _labels([label for label, _ in pairs])
    values = labels if isinstance(entry, list) else [value for _, value in pairs]
    return Axis(name, dict(zip(labels, values, strict=True)))


def _labels(written: list[Label]) -> list[Label]:
    """Labels of one type. TOML's keys are always text, so "64" counts as the number."""
    texts = [str(label).lower() if isinstance(label, bool) else str(label) for label in written]
    if broken := [text for text in texts if "\n" in text or "\r" in text]:
        raise KernshardError(f"the label {broken[0]!r} has a line break")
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
