"""What the preprocessor wrote: the files behind it, and digests of as much as can matter."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from kernshard.driver.digests import Digests, digest_of

MARKER = re.compile(rb'\n# (\d+) "(.*)"(.*)')
"""A line number, a file and flags: 1 enters the file, 2 returns to it, 3 is a system header."""
_BLANK_LINES = re.compile(rb"\n\n+")
_RAW_STRING = re.compile(rb'R"([^\s()\\]{0,16})\(')
# The compiler fills these in itself, where the preprocessor does it for __FILE__ and __LINE__.
_ASKS_FOR_PLACE = re.compile(rb"__builtin_(?:FILE|LINE|COLUMN|source_location)")
# The assembler reads files of its own, and GCC may take a precompiled header for the text.
_READS_MORE = (b"incbin", b"INCBIN", b'".inc"', b"pch_preprocess")
_ASSEMBLER_INCLUDE = re.compile(rb'\.include\s*\\?"')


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
    data = b"\n" + file.read_bytes()
    first, *parts = MARKER.split(data)
    numbers, names, flags, bodies = (parts[start::4] for start in range(4))

    # Without line numbers, paths, or the markers that only skip a long comment.
    places: dict[bytes, int] = {}
    entered: dict[bytes, bool] = dict.fromkeys(names[:1], False)
    pieces, before = [first], None
    for name, flag, body in zip(names, flags, bodies, strict=True):
        if (name, flag) != before:
            pieces.append(b"\n#%d%b" % (places.setdefault(name, len(places)), flag))
            if flag.startswith(b" 1"):
                entered.setdefault(name, b"3" in flag)
            before = name, flag[2:] if flag.startswith((b" 1", b" 2")) else flag
        pieces.append(body)
    spaced = b"".join(pieces)
    tokens = hashlib.sha256(_BLANK_LINES.sub(b"\n", spaced))
    for literal in _raw_strings(data):
        tokens.update(literal)

    files = {_unescaped(name): system for name, system in entered.items() if name[:1] != b"<"}
    all_names = tuple(map(_unescaped, places))
    lines = digest_of(
        tokens.hexdigest(),
        hashlib.sha256(spaced).hexdigest(),
        b" ".join(numbers),
        [digests.source(os.path.join(folder, name)) for name in files],  # noqa: PTH118 - quicker
    )
    # clang names a lambda by its place, in __PRETTY_FUNCTION__ too.
    has_places = _ASKS_FOR_PLACE.search(spaced) or (is_clang and b"__PRETTY_FUNCTION__" in spaced)
    return Text(
        (tokens.hexdigest(), lines, digest_of(lines, all_names, str(folder))),
        all_names,
        files,
        Reach.PLACES if has_places else Reach.TOKENS,
        bool(names)
        and not any(word in spaced for word in _READS_MORE)
        and not _ASSEMBLER_INCLUDE.search(spaced),
    )


def _raw_strings(data: bytes) -> Iterator[bytes]:
    """Blank lines and markers are part of these. Whatever looks like the start of one counts."""
    for start in _RAW_STRING.finditer(data):
        yield data[start.start() : max(data.find(b')%b"' % start[1], start.end()), 0)]


def _unescaped(name: bytes) -> str:
    return os.fsdecode(codecs.escape_decode(name)[0] if b"\\" in name else name)
