"""Angle brackets in C++ names. The launcher imports this, so it stays light."""

import re


def without_template_arguments(text: str, mark: str) -> str:
    """`text` with `mark` for each outermost `<...>`. A bracket with no partner stays."""
    pieces: list[str] = []
    opened: list[int] = []
    for piece in re.split("([<>])", text):
        if piece == ">" and opened:
            pieces[opened.pop() :] = [mark]
            continue
        if piece == "<":
            opened.append(len(pieces))
        pieces.append(piece)
    return "".join(pieces)
