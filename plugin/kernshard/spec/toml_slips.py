"""Explains the slips that the TOML parser only points at."""

import re

from kernshard.spec.pasted import odd_character

# The first that matches the parser's reason, a line break and the line itself.
_ADVICE = {
    r"\n\s*(```|~~~)": "This is a Markdown fence. Delete it, and the one that closes it.",
    r"\n(<{7}|={7}|>{7})": "This is left from a merge conflict. Resolve it.",
    r"\n\s*//": "A comment starts with #.",
    r"^(Unescaped|Invalid hex)": "Write a path with /, or put the text in single quotes.",
    r"^Cannot (overwrite|declare|mutate|redefine)": "This was given before. Keep one of the two.",
    r"^Illegal character '\\n'": 'Close the quote. Text of several lines stands in """.',
    r"^(Invalid value|Expected newline|Unclosed).*\n.*\b(True|False|ON|OFF)\b": (
        "A boolean is true or false, in lower case."
    ),
    r"^Expected '='": "Write it as key = value.",
    r"^Invalid initial character": "A table in { } stands on one line, with no final comma.",
    r"^(Invalid value|Expected newline|Unclosed)": (
        'Text stands in quotes, like "12G" or "90a", and a list is written [32, 64].'
    ),
}


def explanation(reason: str, text: str) -> str:
    """Further lines for the parser's message `reason`: the line at fault, and what to do."""
    if not (place := re.search(r"\(at line (\d+), column (\d+)\)$", reason)):
        return "\n  A quote or a bracket is left open." if "end of document" in reason else ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    shown = line[max(column - 120, 0) : column + 120]
    advice = odd_character(line[column : column + 1]) or next(
        (advice for sign, advice in _ADVICE.items() if re.search(sign, f"{reason}\n{shown}")), None
    )
    printable = "".join(c if c.isprintable() else " " for c in shown).strip()
    return f"\n    {printable}" + (f"\n  {advice}" if advice else "")
