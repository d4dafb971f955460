"""Characters that web pages and word processors put in place of the ones that were meant."""

import re
import unicodedata

from kernshard.core.cpp import without_comments, without_literals
from kernshard.core.errors import KernshardError

_WAYS_OUT = {  # by Unicode category
    "Zs": "Type a plain space.",
    "Cf": "It is invisible; delete it.",
    "Pi": "Type a straight quote.",
    "Pf": "Type a straight quote.",
    "Pd": "Type a plain hyphen.",
}


def odd_character(text: str) -> str | None:
    """A sentence about the first such character, if there is one."""
    for character in re.findall(r"[^\x00-\x7f]", text):
        if way_out := _WAYS_OUT.get(unicodedata.category(character)):
            name = unicodedata.name(character).lower()
            return f"It has the character U+{ord(character):04X} ({name}). {way_out}"
    return None


def check_code(text: str) -> None:
    """The compiler would refuse these too, but much later, and in a generated file."""
    if not text.isascii() and (odd := odd_character(without_literals(without_comments(text)))):
        raise KernshardError(f"the compiler cannot read {text[:200]!r}\n  {odd}")
