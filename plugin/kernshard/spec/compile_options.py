"""Reads a family's `compile-options`."""

import re
import shlex

from kernshard.core.errors import KernshardError
from kernshard.driver.command import parse_options
from kernshard.driver.options import NVCC, Role
from kernshard.driver.shard.options import refuse_unsafe
from kernshard.spec.pasted import check_code


def read_compile_options(*layers: list[str] | str) -> tuple[str, ...]:
    """The arguments for the compiler, from what a template and its project have written."""
    options = [word for written in layers for word in _split(written)]
    parsed = list(parse_options(options, NVCC))
    refuse_unsafe(parsed)
    if any(option.role is Role.ARCHITECTURE for option in parsed):
        raise KernshardError("architectures come from the targets and `tiers`, not from here")
    for option in options:
        check_code(option.partition("/")[0])  # a path may hold anything
        if re.search(r"[\n\r\0]|\\$", option) or option.count("[") != option.count("]"):
            raise KernshardError(
                f"CMake cannot pass on {option!r}: it has a line break, a final backslash "
                "or an unmatched bracket"
            )
    return tuple(options)


def _split(written: list[str] | str) -> list[str]:
    """In a list, "-Xptxas -v" is two arguments, while "-DNAME=a b" is one."""
    try:
        if isinstance(written, str):
            return shlex.split(written)
        return [
            word
            for entry in filter(None, map(str.strip, written))
            for word in (shlex.split(entry) if re.match(r"-[\w-]+\s", entry) else [entry])
        ]
    except ValueError as error:
        raise KernshardError(f"cannot split {written!r} into arguments: {error}") from None
