"""Decides which existing files mean the same in one translation unit as they do apart.

Files may share one if they start with the same includes, and go on with nothing that a later file
could see. The headers are then read once, so they need no guards, but they must keep no state for
each translation unit. Whatever cannot be shown to be safe stays alone.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from kernshard.core.bounds import read_bounded
from kernshard.core.errors import KernshardError
from kernshard.spec.cpp import DIRECTIVE, Statement, UnbalancedError, statements, without_comments
from kernshard.spec.headers import INCLUDE, Header, Headers
from kernshard.spec.state import stateful_macros

_MACRO_CALL = re.compile(r"(\w+) ?(?:\((?:[^()]|\([^()]*\))*\))? ?")
_SPECIALIZED_FUNCTION = re.compile(
    r"template ?< ?>(?!.*\b(?:class|struct|union|static|inline)\b).*\("
)
_POSITIONAL = re.compile(r"\b(?:__COUNTER__|__BASE_FILE__|__INCLUDE_LEVEL__|_Pragma)\b")


@dataclass(frozen=True)
class Packable:
    prelude: tuple[str, ...]
    """Its folder and its includes: equal for files that may share a shard."""
    line: int
    body: str
    """What follows the includes, from `line` on."""


class _AloneError(Exception):
    """Why a file cannot be packed."""


class _Prelude:
    """What the headers that a file starts with mean for it."""

    def __init__(self, headers: Sequence[Header], folder: Path) -> None:
        self._macros: dict[str, list[str]] = defaultdict(list)
        for header in headers:
            for name, body in header.macros:
                self._macros[name].append(body)
        self._closed_macros: dict[str, bool] = {}
        self.state = _first_state(headers, stateful_macros(self._macros), folder)

    def is_closed(self, statement: Statement) -> bool:
        """Whether it adds no name: it instantiates or specializes a function, perhaps by macro."""
        if "" in statement.scopes:
            return False
        end = 0
        while (call := _MACRO_CALL.match(statement.head, end)) and call[1] in self._macros:
            if not self._is_closed_macro(call[1]):
                return False
            end = call.end()
        rest = Statement(0, statement.head[end:], statement.body, ())
        return (
            (not rest.head and rest.body is None)
            or rest.is_instantiation
            or bool(_SPECIALIZED_FUNCTION.match(rest.head))
        )

    def _is_closed_macro(self, name: str) -> bool:
        if name not in self._closed_macros:
            self._closed_macros[name] = False  # for one that names itself
            inner = (s for body in self._macros[name] for s in statements(body))
            self._closed_macros[name] = all(map(self.is_closed, inner))
        return self._closed_macros[name]


class Independence:
    """What each of `files`, by its path from `folder`, allows."""

    def __init__(self, folder: Path, files: Sequence[str]) -> None:
        self.packable: dict[str, Packable] = {}
        self.reasons: dict[str, str] = {}
        self._folder = folder
        self._headers = Headers(folder)
        self._prelude = lru_cache(maxsize=64)(self._read_prelude)  # each holds all of its macros
        self._owners: dict[tuple[object, ...], str] = {}
        for file in files:
            try:
                self.packable[file] = self._judge(file)
            except _AloneError as reason:
                self.reasons[file] = str(reason)
            except (UnbalancedError, RecursionError):
                self.reasons[file] = "its braces or macros cannot be followed"
            except UnicodeDecodeError:
                self.reasons[file] = "it is not UTF-8"
            except KernshardError:
                self.reasons[file] = "it includes a header that is too large to be read"
        self.inputs = [*(folder / file for file in files), *self._headers.seen]

    def _read_prelude(self, first: tuple[Header, ...]) -> _Prelude:
        return _Prelude(self._headers.reached(first), self._folder)

    def _judge(self, file: str) -> Packable:
        path = self._folder / file
        code = without_comments(read_bounded(path, "C++ file"))
        end, includes = 0, []
        for directive in DIRECTIVE.finditer(code):
            if not INCLUDE.fullmatch(directive[0]) or code[end : directive.start()].strip():
                raise _AloneError(f"other files could see its `{_shortened(directive[0])}`")
            end = directive.end()
            includes.append(directive[0].strip())
        if word := _POSITIONAL.search(code):
            raise _AloneError(f"it uses {word[0]}")

        prelude = self._prelude(self._headers.included(code, path.parent))
        for statement in statements(code):
            if not prelude.is_closed(statement):
                raise _AloneError(f"other files could see its `{_shortened(statement.head)}`")
            identity = (statement.scopes, statement.head.replace(" ", ""))
            owner = self._owners.setdefault(identity, file)
            if owner != file and (statement.body or not statement.head.startswith("template<>")):
                raise _AloneError(f"{owner} also has `{_shortened(statement.head)}`")
        if prelude.state:
            raise _AloneError(prelude.state)
        return Packable((str(path.parent), *includes), code.count("\n", 0, end) + 1, code[end:])


def _first_state(headers: Sequence[Header], macros: set[str], folder: Path) -> str | None:
    """Why files that include these headers cannot share them, given their stateful macros."""
    for header in headers:
        try:
            head = header.variables.state(macros)
        except UnbalancedError:
            return f"the braces of {os.path.relpath(header.path, folder)} cannot be followed"
        if head is not None:
            name = os.path.relpath(header.path, folder)
            return f"{name} keeps state for each file in `{_shortened(head)}`"
    return None


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 70 else f"{line[:67]}..."
