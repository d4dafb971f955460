"""Reads `where`, `only` and derived values, and refuses slips that would prune without a word."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from jinja2 import nodes

from kernshard.core.errors import KernshardError, choices
from kernshard.spec.axes import CUDA_NAMES
from kernshard.spec.evaluation import name_of
from kernshard.spec.expression import Expression, UnknownNamesError, cpp_text
from kernshard.spec.family import Label

_Labels = Mapping[str, Sequence[Label]]


def read_condition(text: str, names: Collection[str], labels: _Labels) -> Expression:
    try:
        expression = Expression(text, names)
    except UnknownNamesError as error:
        for word in error.names:
            if owner := next((name for name in labels if word in labels[name]), None):
                raise KernshardError(
                    f"unknown name {word!r}\n  For the label of {owner}, write it in quotes."
                ) from None
        raise
    labels = {"suffix": ["", "a", "f"], **labels}
    for part in expression.parts:
        match part:
            case nodes.Compare():
                for name, operator, value in _with_constants(part):
                    _check_number(name, value)
                    if operator in {"eq", "ne", "in", "notin", "part"}:
                        _check_label(name, value, operator == "part", labels)
            case nodes.Or(
                left=nodes.Compare() | nodes.Or(right=nodes.Compare()), right=nodes.Const(value=v)
            ) if v not in (0, 1):
                raise KernshardError(
                    f"`or {v!r}` compares nothing\n  Write it like `tile in [64, 128]`."
                )
    return expression


def _with_constants(node: nodes.Compare) -> Iterator[tuple[str, str, object]]:
    """Each name and constant that it sets side by side. In `'bwd' in file`, `in` is "part"."""
    sides = pairwise([node.expr, *(operand.expr for operand in node.ops)])
    for (left, right), operand in zip(sides, node.ops, strict=True):
        if name := name_of(left):
            other, operator = right, operand.op
        elif name := name_of(right):
            other, operator = left, "part" if operand.op.endswith("in") else operand.op
        else:
            continue
        for item in other.items if isinstance(other, nodes.List | nodes.Tuple) else [other]:
            if isinstance(item, nodes.Const):
                yield name, operator, item.value


def _check_number(name: str, value: object) -> None:
    """As a bound on `target`, PyTorch's 8.6 and the 860 of __CUDA_ARCH__ would say nothing."""
    if name in {"tier", "target", "tiers"} and isinstance(value, int | float):
        meant = value * 10 if 3 <= value < 20 else value / 10 if 300 <= value < 2000 else None
        if meant:
            raise KernshardError(f"{name} is a number like 80 or 120; write {meant:g} for {value}")


def _check_label(name: str, value: object, is_part: bool, labels: _Labels) -> None:
    known = labels.get(name, [0])
    if value in known or (is_part and any(str(value) in str(label) for label in known)):
        return
    if is_part and name in labels:
        raise KernshardError(f"{value!r} is not part of any label of {name}")
    if all(isinstance(label, str) for label in known):
        listing = choices(str(value), "its labels", map(cpp_text, known))
        raise KernshardError(f"{value!r} is not a label of {name}{listing}")
    if (name in labels or name in CUDA_NAMES) and isinstance(value, str):
        example = "true" if isinstance(known[0], bool) else "a plain number"
        raise KernshardError(f"{name} is never the text {value!r}; compare it with {example}")
