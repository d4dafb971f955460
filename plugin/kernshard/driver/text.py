"""What the preprocessor wrote: the files behind it, and digests of as much as can matter."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import pairwise
from pathlib import Path

from kernshard.driver.digests import Digests, digest_of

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


class Reach(IntEnum):
    """How much of the text can show in what a tool makes of it."""

    TOKENS = 0
    LINES = 1
    """Also the lines, comments and macros behind the tokens, as in a warning."""
    PLACES = 2
    """Also the paths of the files, as in debug information."""


@dataclass(frozen=True)
class Text:
    digests: tuple[str, str, str]
    """By `Reach`."""
    names: tuple[str, ...]
    """Every name in a line marker, in the order in which they first appear."""
    files: dict[str, bool]
    """The files that were read, each with whether it is a system header."""
    least_reach: Reach
    is_complete: bool
    """False if a compiler will read more than this."""


def read_text(file: Path, folder: Path, digests: Digests, is_clang: bool) -> Text:
    """`folder` is where the preprocessor ran."""
    data = file.read_bytes()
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
    lines.update(b" ".join([*numbers, tokens.digest(), digests.sources(folder, files).encode()]))

    # clang names a lambda by its place, in __PRETTY_FUNCTION__ too.
    has_places = _ASKS_FOR_PLACE.search(spaced) or (is_clang and b"__PRETTY_FUNCTION__" in spaced)
    reads_more = _PRECOMPILED in spaced[:_BEFORE_FIRST_TOKEN] or _ASSEMBLER_INPUT.search(spaced)
    return Text(
        (tokens.hexdigest(), lines.hexdigest(), digest_of(lines.hexdigest(), names, str(folder))),
        names,
        files,
        Reach.PLACES if has_places else Reach.TOKENS,
        is_complete=bool(first) and not before_any and not reads_more,
    )


def marked_places(data: bytes) -> set[str]:
    """Those that its line markers name, as a message would start with them."""
    return {f"{_name_and_flags(tail)[0]}:{line.decode()}:" for line, tail in _MARKER.findall(data)}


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
