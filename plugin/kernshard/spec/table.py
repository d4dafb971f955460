"""TOML tables, read into typed structs with every mistake reported under its dotted key."""

import sys
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from kernshard.core.bounds import read_bounded
from kernshard.core.errors import KernshardError, Problems, choices
from kernshard.spec.toml_slips import explanation

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")


def read_toml(file: Path) -> dict[str, Any]:
    try:
        text = read_bounded(file, "spec")
    except UnicodeDecodeError:
        raise KernshardError(f"{file}: this is not UTF-8; save it as UTF-8") from None
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise KernshardError(f"{file}: its lists and tables are nested too deeply") from None
    except ValueError as error:
        raise KernshardError(f"{file}: {error}{explanation(str(error), text)}") from None


def convert(value: object, kind: type[T]) -> T:
    """`value` as `kind`. Text such as "4" passes for a number, as the environment has no other."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except UnicodeEncodeError:
        raise KernshardError(f"cannot use {value!r}: it is not UTF-8") from None
    except msgspec.ValidationError as error:
        reason = str(error).replace(" | null", "").replace("`object`", "`table`")
        raise KernshardError(f"cannot use {value!r}: {reason[0].lower()}{reason[1:]}") from None


def read_fields(
    table: dict[str, Any], struct: type[msgspec.Struct], prefix: str, problems: Problems, *also: str
) -> dict[str, Any]:
    """The valid entries of `table`, by attribute name. The others go to `problems`.

    `also` names keys that the caller has taken out, for a misspelling to be compared with.
    """
    fields = _fields(struct)
    valid = {}
    for key, value in table.items():
        with problems.at(prefix + key):
            if key not in fields:
                raise KernshardError(f"unknown key{choices(key, 'known keys', [*also, *fields])}")
            valid[fields[key].name] = convert(value, fields[key].type)
    return valid


@cache
def _fields(struct: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(struct)}
