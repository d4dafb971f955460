"""Reads `where`, `only` and derived values, and refuses slips that would prune without a word."""

from collections.abc import Collection

from jinja2 import nodes

from kernshard.core.errors import KernshardError
from kernshard.spec.comparisons import comparisons
from kernshard.spec.domains import Domains, why_never
from kernshard.spec.expression import Expression, UnknownNamesError

_OF_ARCHITECTURES: Domains = {"suffix": ["", "a", "f"]}
_ARCHITECTURE_NUMBERS = {"tier", "target", "tiers"}


def read_condition(text: str, names: Collection[str], domains: Domains) -> Expression:
    try:
        expression = Expression(text, names)
    except UnknownNamesError as error:
        for word in error.names:
            if owner := next((name for name in domains if word in domains[name]), None):
                raise KernshardError(
                    f"unknown name {word!r}\n  For the label of {owner}, write it in quotes."
                ) from None
        raise
    for part in expression.parts:
        match part:
            case nodes.Or(
                left=nodes.Compare() | nodes.Or(right=nodes.Compare()), right=nodes.Const(value=v)
            ) if v not in (0, 1):
                raise KernshardError(
                    f"`or {v!r}` compares nothing\n  Write it like `tile in [64, 128]`."
                )
    _check_comparisons(expression, {**_OF_ARCHITECTURES, **domains})
    return expression


def _check_comparisons(expression: Expression, domains: Domains) -> None:
    for names, relation, value in comparisons(expression):
        reasons = []
        for name in names:
            if name in domains:
                reasons.append(why_never(name, domains[name], relation, value))
            elif name in _ARCHITECTURE_NUMBERS:
                reasons.append(_why_no_architecture(name, value))
            else:
                reasons.append(None)
        if reasons[0] and all(reasons):
            raise KernshardError(reasons[0])


def _why_no_architecture(name: str, value: object) -> str | None:
    """As a bound on `target`, PyTorch's 8.6 and the 860 of __CUDA_ARCH__ would say nothing."""
    if isinstance(value, str):
        return f"{name} is never the text {value!r}; compare it with a plain number"
    if isinstance(value, int | float):
        meant = value * 10 if 3 <= value < 20 else value / 10 if 300 <= value < 2000 else None
        if meant:
            return f"{name} is a number like 80 or 120; write {meant:g} for {value}"
    return None
