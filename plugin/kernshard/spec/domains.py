"""The values that a name can have, and why a constant is none of them."""

from collections.abc import Mapping, Sequence
from enum import Enum

from kernshard.core.errors import choices
from kernshard.spec.comparisons import Relation
from kernshard.spec.evaluation import plain
from kernshard.spec.expression import cpp_text
from kernshard.spec.family import Label, Option
from kernshard.spec.options import Integers


class Kind(Enum):
    """Any value of a type, since CMake may give an option another than its default."""

    INTEGER = "an integer"
    TEXT = "text"
    INTEGERS = "a list of integers"
    LIST = "a list"
    UNKNOWN = "computed"


Domain = Sequence[Label | Kind]
Domains = Mapping[str, Domain]


def option_domain(value: Option) -> Domain:
    if isinstance(value, bool):
        return [False, True]
    if isinstance(value, tuple):
        return [Kind.INTEGERS if isinstance(value, Integers) else Kind.LIST]
    return [Kind.INTEGER if isinstance(value, int) else Kind.TEXT]


def why_never(name: str, domain: Domain, relation: Relation, value: object) -> str | None:
    """The message for a comparison that comes out the same whatever `name` is."""
    if relation == "orders" or any(_can(member, relation, value) for member in domain):
        return None
    first, shown = domain[0], repr(value) if isinstance(value, str) else cpp_text(value)
    if isinstance(first, Kind):
        verb = "holds" if relation == "holds" else "equals"
        is_one_item = first in {Kind.INTEGERS, Kind.LIST} and relation == "equals"
        way_out = f"Write `{shown} in {name}`" if is_one_item else "Correct the value"
        return (
            f"the option {name} is {first.value}, so it never {verb} {shown}\n"
            f"  {way_out}, or give the option a default of another type."
        )
    if relation == "holds":
        return f"{shown} is not part of any label of {name}"
    if isinstance(value, list):
        return f"{name} is one value, never a list\n  Write `{name} in {value}`."
    if isinstance(value, str) and not any(isinstance(member, str) for member in domain):
        example = "true" if isinstance(first, bool) else "a plain number"
        return f"{name} is never the text {shown}; compare it with {example}"
    labels = [cpp_text(member) for member in domain if not isinstance(member, Kind)]
    return f"{shown} is not a label of {name}{choices(cpp_text(value), 'its labels', labels)}"


def _can(member: Label | Kind, relation: Relation, value: object) -> bool:
    """Whether one member of a domain can equal `value`, or hold it."""
    if not isinstance(member, Kind):
        if relation == "holds":
            return isinstance(member, str) and str(value) in member
        return member == value or (isinstance(member, str) and plain(member) == value)
    match member:
        case Kind.INTEGER:
            return relation == "equals" and type(plain(value)) is int
        case Kind.TEXT:
            return type(value) in {str, int}
        case Kind.INTEGERS | Kind.LIST:
            item = Kind.INTEGER if member is Kind.INTEGERS else Kind.TEXT
            items = [value] if relation == "holds" else value
            return isinstance(items, list) and all(_can(item, "equals", each) for each in items)
    return True
