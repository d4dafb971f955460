"""How an axis and its values are written in a dispatch's C++."""

from collections.abc import Collection

from kernshard.spec import Axis, Label
from kernshard.spec.expression import cpp_text
from kernshard.spec.names import identifier, type_name


def is_enumeration(axis: Axis) -> bool:
    return isinstance(next(iter(axis.values)), str)


def cpp_type(axis: Axis) -> str:
    if is_enumeration(axis):
        # `T T` would not compile.
        return ("enum " if type_name(axis.name) == axis.name else "") + type_name(axis.name)
    return _number_type(axis.values)


def _number_type(values: Collection[Label]) -> str:
    if all(isinstance(value, bool) for value in values):
        return "bool"
    return "int" if all(abs(int(value)) < 2**31 for value in values) else "long long"


def number_fields(axis: Axis) -> dict[str, str]:
    """The type of each field that has a value at run time; C++ text has none."""
    return {
        name: _number_type(column.values())
        for name, column in axis.fields.items()
        if not any(isinstance(value, str) for value in column.values())
    }


def cpp_values(axis: Axis) -> list[str]:
    scope = type_name(axis.name)
    return [f"{scope}::{identifier(v)}" if isinstance(v, str) else cpp_text(v) for v in axis.values]


def initializer(axis: Axis) -> str:
    if axis.default is None:
        return ""
    return f" = {cpp_values(axis)[list(axis.values).index(axis.default)]}"
