"""Writes the user's text into C++ and CMake so that it stays text."""

import re


def cpp_string(text: object) -> str:
    """A string literal. Octal escapes, unlike hexadecimal ones, end after three digits."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in str(text).encode()
    )
    return f'"{"".join(escaped)}"'


def cmake_string(text: object) -> str:
    """A quoted argument, with no variable expanded in it."""
    return '"' + re.sub(r'([\\"$])', r"\\\1", str(text)) + '"'


def cmake_literal(option: str) -> str:
    """An entry for COMPILE_OPTIONS, which splits at `;` and expands `$<...>`."""
    return option.replace("$<", "$<1:$><").replace(";", "\\;")


def cmake_options(options: list[str]) -> str:
    """A quoted list for COMPILE_OPTIONS."""
    return cmake_string(";".join(map(cmake_literal, options)))
