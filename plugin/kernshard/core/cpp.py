"""Reads just enough C++ to tell what kind of statements a text holds. Nothing is preprocessed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

# What is left open runs to the end of its line or of the text, so that nothing is scanned twice.
_LITERAL = (
    r"""\b(?:u8|[uUL])?R"(?P<tag>[^\s()\\]{0,16})\([\s\S]*?(?:\)(?P=tag)"|\Z)"""
    r"""|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"?"""
    r"""|'(?:\\.\w{0,8}|[^'\\\n])'"""
)
_COMMENT = r"//(?:.*\\\n)*.*|/\*[\s\S]*?(?:\*/|\Z)"
_OPENS_SCOPE = re.compile(r'(?:inline )?namespace\b ?(?P<name>[\w: ]*)|extern ?" *"')
DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.M)


class UnbalancedError(Exception):
    """The braces do not pair up, as happens between the branches of an `#if`."""


@dataclass(frozen=True)
class Statement:
    """A declaration at namespace scope."""

    start: int
    head: str
    """Up to its semicolon or first brace, with single spaces."""
    body: str | None
    """What its braces hold."""
    scopes: tuple[str, ...]
    """The namespaces around it. An anonymous one is empty."""

    @property
    def is_instantiation(self) -> bool:
        return self.body is None and bool(re.match(r"template (?!<)", self.head))


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str) -> str:
    """Everything else stays where it was."""
    return re.sub(
        f"{_LITERAL}|(?P<comment>{_COMMENT})",
        lambda m: _blank(m[0]) if m["comment"] else m[0],
        text,
    )


def without_literals(code: str) -> str:
    """A text without comments, with the inside of each string and character blanked."""
    return re.sub(_LITERAL, lambda m: f'"{_blank(m[0][2:])}"'[: len(m[0])], code)


def statements(text: str) -> Iterator[Statement]:
    """Those of a text without comments. Directives are passed over."""
    code = without_literals(DIRECTIVE.sub(lambda m: _blank(m[0]), text))
    scopes: list[str] = []
    start = opened = depth = 0

    def head(stop: int) -> str:
        return " ".join(code[start:stop].split())

    def statement(stop: int, body: str | None) -> Statement:
        place = stop - len(code[start:stop].lstrip())
        return Statement(place, head(stop), body, tuple(scopes))

    for mark in re.finditer("[{};]", code):
        if depth:
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            if depth:
                continue
            yield statement(opened, code[opened + 1 : mark.start()])
        elif mark[0] == "{":
            scope = _OPENS_SCOPE.fullmatch(head(mark.start()))
            if not scope:
                opened, depth = mark.start(), 1
                continue
            scopes.append("extern" if scope["name"] is None else scope["name"].strip())
        else:
            if head(mark.start()):
                yield statement(mark.start(), None)
            if mark[0] == "}":
                if not scopes:
                    raise UnbalancedError
                scopes.pop()
        start = mark.end()
    if depth or scopes:
        raise UnbalancedError
    if head(len(code)):
        yield statement(len(code), None)


def as_extern(text: str, functions_only: bool = False) -> str | None:
    """The `extern template` declarations of a text that holds explicit instantiations alone."""
    code = without_comments(text)
    try:
        found = list(statements(code))
    except UnbalancedError:
        return None
    if DIRECTIVE.search(code) or not found or not all(s.is_instantiation for s in found):
        return None
    if functions_only and any(re.match(r"template (class|struct|union)\b", s.head) for s in found):
        return None
    cuts = [0, *(statement.start for statement in found), len(text)]
    return "extern ".join(text[start:stop] for start, stop in pairwise(cuts))


def shortened(code: str) -> str:
    """For a message."""
    line = " ".join(code.split())
    return line if len(line) <= 70 else f"{line[:67]}..."
