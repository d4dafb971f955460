"""Takes preprocessed text apart. As a script it does that for a file, so it loads little."""

import hashlib
import marshal
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

# A line number, and then a quoted file name with flags: 1 enters the file, 2 returns to it, and 3
# makes it a system header.
_MARKER = re.compile(rb'\n# (\d+) (".*)')
_ESCAPE = re.compile(rb"\\(?:(?!000)([0-3][0-7]{2})|(.))")
_BLANK_LINES = re.compile(rb"\n\n+")
_RAW_STRING = re.compile(rb'R"([^\s()\\]{0,16})\(')
# The compiler fills these in itself, where the preprocessor does it for __FILE__ and __LINE__.
_ASKS_FOR_PLACE = re.compile(rb"__builtin_(?:FILE|LINE|COLUMN|source_location)")
# With these the assembler reads files of its own.
_ASSEMBLER_INPUT = re.compile(rb'\.(?:inc(?:bin|"|lude\s*\\?")|INC(?:BIN|LUDE))')
# GCC says so before the first token, if it would take a precompiled header for the text.
_PRECOMPILED, _BEFORE_FIRST_TOKEN = b"#pragma GCC pch_preprocess", 1 << 16
_Marker = tuple[str, str]


class Scan(NamedTuple):
    tokens: str
    """A digest without line numbers or paths."""
    lines: str
    """One with the line numbers."""
    names: tuple[str, ...]
    files: dict[str, bool]
    asks_for_place: bool
    asks_for_name: bool
    is_complete: bool


def scan(data: bytes) -> Scan:
    start, *later = _MARKER.split(data)
    before_any, *first = _MARKER.split(b"\n" + start)  # the first has no line break before it
    parts = first + later
    numbers, tails, bodies = (parts[place::3] for place in range(3))
    markers = {tail: _name_and_flags(tail) for tail in dict.fromkeys(tails)}
    names = tuple(dict.fromkeys(name for name, _ in markers.values()))
    files = dict.fromkeys(names[:1], False)
    for name, flags in markers.values():
        if "1" in flags and not name.startswith("<"):
            files.setdefault(name, "3" in flags)

    spaced = _without_places(tails, bodies, markers, names)
    tokens = hashlib.sha256(_BLANK_LINES.sub(b"\n", spaced))
    for literal in _raw_strings(data):
        tokens.update(literal)
    lines = hashlib.sha256(spaced)
    lines.update(b" ".join([*numbers, tokens.digest()]))
    reads_more = _PRECOMPILED in spaced[:_BEFORE_FIRST_TOKEN] or _ASSEMBLER_INPUT.search(spaced)
    return Scan(
        tokens.hexdigest(),
        lines.hexdigest(),
        names,
        files,
        asks_for_place=bool(_ASKS_FOR_PLACE.search(spaced)),
        asks_for_name=b"__PRETTY_FUNCTION__" in spaced,
        is_complete=bool(first) and not before_any and not reads_more,
    )


def marked_places(data: bytes) -> set[str]:
    """Those that its line markers name, as a message would start with them."""
    return {f"{_name_and_flags(tail)[0]}:{line.decode()}:" for line, tail in _MARKER.findall(data)}


def marked_parts(data: bytes) -> Iterator[tuple[str, bool, int, bytes]]:
    """For each marker: its file, whether that is a system header, its line, and the text after it.

    The text starts with a line break.
    """
    parts = _MARKER.split(b"\n" + data)[1:]
    is_system: dict[str, bool] = {}
    for number, tail, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        name, flags = _name_and_flags(tail)
        # Later markers also have the flag where a system header's macro is expanded.
        yield name, is_system.setdefault(name, "3" in flags), int(number), body


def _without_places(
    tails: list[bytes], bodies: list[bytes], markers: dict[bytes, _Marker], names: tuple[str, ...]
) -> bytes:
    """The text with numbers for file names, and with no marker that only skips a long comment."""
    numbers = {name: number for number, name in enumerate(names)}
    labels = {
        tail: f"\n#{numbers[name]}{flags}".encode() for tail, (name, flags) in markers.items()
    }
    staying = {tail: re.sub(rb'" [12](?=[ \d]*$)', b'"', tail) for tail in markers}
    pieces = [b""] * (2 * len(tails))
    pieces[::2] = [
        b"" if tail == staying.get(before) else labels[tail]
        for before, tail in pairwise([b"", *tails])
    ]
    pieces[1::2] = bodies
    return b"".join(pieces)


def _raw_strings(data: bytes) -> Iterator[bytes]:
    """Blank lines and markers are part of these. Whatever looks like the start of one counts."""
    for start in _RAW_STRING.finditer(data):
        yield data[start.start() : max(data.find(b')%b"' % start[1], start.end()), 0)]


@cache
def _name_and_flags(tail: bytes) -> _Marker:
    name, _, flags = tail[1:].rpartition(b'"')
    plain = _ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 8)]), name)
    return os.fsdecode(plain), flags.decode(errors="replace")


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:  # noqa: PTH123 - pathlib is slow to load
        sys.stdout.buffer.write(marshal.dumps(tuple(scan(file.read()))))
