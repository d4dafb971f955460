"""The qualified name in a C++ declaration or a demangled symbol. It needs no compiler."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_ATTRIBUTE = re.compile(
    r"\[\[.*?\]\]|\[abi:\w+\]|\b(?:__\w+__|decltype) ?\((?:[^()]|\([^()]*\))*\)"
)
_QUALIFIED = re.compile(r"(?:\w+\$? ?:: ?)*(?:operator\b.*|~?\w+\$?) ?$")
_NUMBER = re.compile(r"(?:\([\w: ]+\))?(0|-?[1-9]\d*)[uUlL]*")
_BUILT_IN = {"bool", "char", "double", "float", "int", "long", "short", "void"}


class Name(NamedTuple):
    parts: tuple[str, ...]
    """`a::b<1>::c` has a, b and c."""
    arguments: tuple[str, ...] | None
    """Those of the first template among the parts, if there is one."""
    template: int = -1
    """The place of that part."""

    @property
    def own_words(self) -> set[str]:
        """The parts that are no namespace for certain."""
        return set(self.parts[self.template :])


class Pattern(NamedTuple):
    """What a declaration in a text may come to as a symbol."""

    parts: Sequence[str]
    arguments: Sequence[str] | None
    is_class: bool

    def may_be(self, symbol: Name, in_any_namespace: bool) -> bool:
        if (self.arguments is None) != (symbol.arguments is None):
            return False
        theirs = symbol.parts[: symbol.template + 1] if self.is_class else symbol.parts
        if not theirs or theirs[-1] != self.parts[-1]:
            return False
        # A namespace in capitals is a macro, such as FLASH_NAMESPACE.
        scopes = "".join(
            r"(?:\w+::)*" if p.isupper() else f"{re.escape(p)}::" for p in self.parts[:-1]
        )
        if not in_any_namespace and not re.fullmatch(
            scopes, "".join(f"{p}::" for p in theirs[:-1])
        ):
            return False
        return not any(map(_differ, self.arguments or (), symbol.arguments or ()))


def symbol_name(declaration: str) -> Name:
    """The name before the parameters, or at the end. It has no parts if there is none."""
    outside, lists = _split_at_brackets(_ATTRIBUTE.sub("", declaration))
    head = outside.partition("(")[0][-2000:]
    found = _QUALIFIED.search(head)
    if not found:
        return Name((), None)
    parts = [part.strip() for part in found[0].split("::")]
    bare = tuple(part.removesuffix("$") for part in parts)
    for place, part in enumerate(parts):
        if part.endswith("$"):
            return Name(bare, lists[head[: found.start()].count("$")], place)
    return Name(bare, None)


def _split_at_brackets(text: str) -> tuple[str, list[tuple[str, ...]]]:
    """`text` with `$` for each outermost `<...>`, and the arguments that each one holds."""
    outside, depth = "", 0
    lists: list[list[str]] = []
    for piece in re.split(r"([<>(){},])", text.replace("$", "_")):
        if not depth and piece == "<":
            outside, depth = f"{outside.rstrip()}$", 1
            lists.append([""])
        elif not depth:
            outside += piece
        elif depth == 1 and piece == ",":
            lists[-1].append("")
        else:
            depth += (piece in {"<", "(", "{"}) - (piece in {">", ")", "}"})
            lists[-1][-1] += piece if depth else ""
    return outside, [tuple(filter(None, map(str.strip, arguments))) for arguments in lists]


def _differ(written: str, demangled: str) -> bool:
    """Only numbers and built-in types are what they seem. Another name may stand for anything."""
    if written in _BUILT_IN:
        return written != demangled
    ours, theirs = (
        _NUMBER.fullmatch({"false": "0", "true": "1"}.get(text, text))
        for text in (written, demangled)
    )
    return bool(ours and theirs and ours[1] != theirs[1])
