"""TOML tables, read into typed structs with every mistake reported under its dotted key."""

import sys
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from kernshard.errors import KernshardError, Problems, choices

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise KernshardError(f"{file}: this is not UTF-8; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise KernshardError(f"{file}: {error}") from None


def convert(value: object, kind: type[T]) -> T:
    """`value` as `kind`. Text such as "4" passes for a number, as the environment has no other."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        reason = str(error).replace(" | null", "").replace("`object`", "`table`")
        raise KernshardError(f"cannot use {value!r}: {reason[0].lower()}{reason[1:]}") from None


def read_fields(
    table: dict[str, Any], struct: type[msgspec.Struct], prefix: str, problems: Problems
) -> dict[str, Any]:
    """The valid entries of `table`, by attribute name. The others go to `problems`."""
    fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    valid = {}
    for key, value in table.items():
        with problems.at(prefix + key):
            if key not in fields:
                raise KernshardError(f"unknown key{choices(key, 'known keys', fields)}")
            valid[fields[key].name] = convert(value, fields[key].type)
    return valid
