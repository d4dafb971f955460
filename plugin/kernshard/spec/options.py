"""The project's own CMake options, as expressions see them."""

import re
from collections.abc import Mapping
from typing import Any

from kernshard.core.errors import KernshardError, Problems
from kernshard.spec.axes import WHERE_NAMES
from kernshard.spec.family import Option
from kernshard.spec.switches import is_off
from kernshard.spec.table import convert

Default = bool | int | str | list[int | str]
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


class Integers(tuple[int | str, ...]):
    """The value of a list option whose default allows only integers."""


def read_options(
    table: dict[str, Any], defines: Mapping[str, str], prefix: str, problems: Problems
) -> dict[str, Option]:
    """Each option's value in `defines`, read as the type of its default, or else that default."""
    options: dict[str, Option] = {}
    for name, entry in table.items():
        options[name] = False  # so that a mistake here gives no second message elsewhere
        with problems.at(prefix + name):
            if name in WHERE_NAMES or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise KernshardError("an expression cannot use this name; set() another in CMake")
            default: Default = convert(entry, Default)  # type: ignore[arg-type]
            value = _parsed(defines[name].strip(), default) if name in defines else default
            kind = Integers if _holds_integers(default) else tuple
            options[name] = kind(value) if isinstance(value, list) else value
    return options


def as_define(value: Option) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return ";".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _parsed(text: str, default: Default) -> Default:
    if isinstance(default, bool):
        return not is_off(text)
    if isinstance(default, int):
        return _integer(text)
    if isinstance(default, str):
        return text
    words = re.findall(r"[^\s;,]+", text)
    if _holds_integers(default):
        return list(map(_integer, words))
    return [int(word) if _INTEGER.fullmatch(word) else word for word in words]


def _holds_integers(default: Default) -> bool:
    return isinstance(default, list) and set(map(type, default)) == {int}


def _integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise KernshardError(f"CMake has {text!r}, where the default calls for an integer")
    return int(text)
