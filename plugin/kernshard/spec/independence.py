"""Decides which existing files mean the same in one translation unit as they do apart.

Files may share one if they start with the same includes, and go on with nothing that a later file
could see. The headers are then read once, so they need no guards, but they must keep no state for
each translation unit. Whatever cannot be shown to be safe stays alone.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernshard.brackets import without_template_arguments
from kernshard.files import project_files
from kernshard.spec.cpp import DIRECTIVE, Statement, UnbalancedError, statements, without_comments

_INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<([^>]+)>)\s*')
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(?:\([^)]*\))?(.*)", re.S)
_MACRO_CALL = re.compile(r"(\w+) ?(?:\((?:[^()]|\([^()]*\))*\))? ?")
_SPECIALIZED_FUNCTION = re.compile(
    r"template ?< ?>(?!.*\b(?:class|struct|union|static|inline)\b).*\("
)
_POSITIONAL = re.compile(r"\b(?:__COUNTER__|__BASE_FILE__|__INCLUDE_LEVEL__|_Pragma)\b")
_DECORATION = re.compile(
    r"\b(?:__attribute__|alignas|__align__|decltype) ?\((?:[^()]|\([^()]*\))*\)"
)
_NO_VARIABLE = re.compile(
    r"(?:template ?<.*> ?)?(?:using|typedef|static_assert|namespace|class|struct|union|enum)\b"
)
# Without separable compilation each file has its own device variables, as it has its own constants.
_PER_FILE = re.compile(r".*\b__(?:device|constant|managed)__\b|(?!.*\b(?:extern|inline)\b)const\b")
_CALL = re.compile(r"\b(?!sizeof|alignof)\w+ ?\(")
_STATIC = re.compile(r"\b(?:static|thread_local)\b[^;{]*")


@dataclass(frozen=True)
class Packable:
    prelude: tuple[str, ...]
    """Its folder and its includes: equal for files that may share a shard."""
    line: int
    body: str
    """What follows the includes, from `line` on."""


class _AloneError(Exception):
    """Why a file cannot be packed."""


@dataclass(frozen=True)
class _Header:
    includes: list[str]
    macros: list[tuple[str, str]]
    code: str


class Independence:
    """What each of `files`, by its path from `folder`, allows."""

    def __init__(self, folder: Path, files: Sequence[str]) -> None:
        self.packable: dict[str, Packable] = {}
        self.reasons: dict[str, str] = {}
        self._folder = folder
        self._headers: dict[Path, _Header] = {}
        self._preludes: dict[tuple[str, ...], tuple[dict[str, list[str]], str | None]] = {}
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
        self.inputs = [*(folder / file for file in files), *self._headers]

    def _judge(self, file: str) -> Packable:
        path = self._folder / file
        text = path.read_text("utf-8-sig")
        code = without_comments(text)
        end, includes = 0, []
        for directive in DIRECTIVE.finditer(code):
            if not _INCLUDE.fullmatch(directive[0]) or code[end : directive.start()].strip():
                raise _AloneError(f"other files could see its `{_shortened(directive[0])}`")
            end = directive.end()
            includes.append(directive[0].strip())
        if word := _POSITIONAL.search(code):
            raise _AloneError(f"it uses {word[0]}")

        prelude = (str(path.parent), *includes)
        if prelude not in self._preludes:
            self._preludes[prelude] = self._read_prelude(path.parent, _included(code))
        macros, state = self._preludes[prelude]
        for statement in statements(code):
            if not _is_closed(statement, macros):
                raise _AloneError(f"other files could see its `{_shortened(statement.head)}`")
            identity = (statement.scopes, statement.head.replace(" ", ""))
            owner = self._owners.setdefault(identity, file)
            if owner != file and (statement.body or not statement.head.startswith("template<>")):
                raise _AloneError(f"{owner} also has `{_shortened(statement.head)}`")
        if state:
            raise _AloneError(state)
        return Packable(prelude, code.count("\n", 0, end) + 1, code[end:])

    def _read_prelude(
        self, folder: Path, names: Iterable[str]
    ) -> tuple[dict[str, list[str]], str | None]:
        """Every definition of each macro that the project's headers have, and their first state."""
        queue = list(dict.fromkeys(path for name in names for path in self._find(name, folder)))
        macros = defaultdict(list)
        for path in queue:
            header = self._header(path)
            for name, body in header.macros:
                macros[name].append(body)
            found = (p for name in header.includes for p in self._find(name, path.parent))
            queue += [p for p in dict.fromkeys(found) if p not in queue]

        stateful = {name for name, bodies in macros.items() if any(map(_has_statics, bodies))}
        while more := {
            name
            for name, bodies in macros.items()
            if name not in stateful and stateful.intersection(re.findall(r"\w+", " ".join(bodies)))
        }:
            stateful |= more
        for path in queue:
            name = os.path.relpath(path, self._folder)
            try:
                own = [s for s in statements(self._header(path).code) if _is_state(s, stateful)]
            except UnbalancedError:
                return macros, f"the braces of {name} cannot be followed"
            if own:
                return macros, f"{name} keeps state for each file in `{_shortened(own[0].head)}`"
        return macros, None

    def _header(self, path: Path) -> _Header:
        if path not in self._headers:
            code = without_comments(path.read_text("utf-8-sig", errors="replace"))
            defines = filter(None, map(_DEFINE.match, DIRECTIVE.findall(code)))
            macros = [(define[1], define[2].replace("\\\n", " ")) for define in defines]
            self._headers[path] = _Header(list(_included(code)), macros, code)
        return self._headers[path]

    def _find(self, name: str, beside: Path) -> list[Path]:
        """The include path is CMake's secret, so every file of the project that fits counts."""
        if (beside / name).is_file():
            return [(beside / name).resolve()]
        ending = "/" + name.rpartition("../")[2]
        return [p.resolve() for p in self._by_name[Path(name).name] if str(p).endswith(ending)]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in project_files(self._folder):
            files[file.name].append(file)
        return files


def _included(code: str) -> Iterator[str]:
    for include in filter(None, map(_INCLUDE.fullmatch, DIRECTIVE.findall(code))):
        yield include[1] or include[2]


def _is_closed(statement: Statement, macros: dict[str, list[str]]) -> bool:
    """Whether it adds no name: it instantiates or specializes a function, perhaps by a macro."""
    head = statement.head
    if "" in statement.scopes:
        return False
    while (call := _MACRO_CALL.match(head)) and call[1] in macros:
        inner = (s for body in macros[call[1]] for s in statements(body))
        if not all(_is_closed(s, macros) for s in inner):
            return False
        head = head[call.end() :]
    rest = Statement(0, head, statement.body, ())
    return (
        (not head and statement.body is None)
        or rest.is_instantiation
        or bool(_SPECIALIZED_FUNCTION.match(head))
    )


def _is_state(statement: Statement, stateful_macros: set[str]) -> bool:
    """Whether each translation unit gets a variable of its own from it."""
    head, body = statement.head, statement.body or ""
    is_internal = "" in statement.scopes or re.search(r"\bstatic\b", head)
    own_text = f"{head} {body}" if is_internal else head
    if stateful_macros.intersection(re.findall(r"\w+", own_text)):
        return True
    if is_internal and _has_statics(body):
        return True
    is_per_file = is_internal or _PER_FILE.match(head)
    return bool(is_per_file) and not _NO_VARIABLE.match(head) and _is_variable(head)


def _has_statics(code: str) -> bool:
    return any(_is_variable(" ".join(found.split())) for found in _STATIC.findall(code))


def _is_variable(head: str) -> bool:
    """One that can change, or whose value is worked out at run time."""
    plain = without_template_arguments(_DECORATION.sub("", head), " ")
    declared, _, value = re.sub(r"\boperator\W+?\(", "operator(", plain).partition("=")
    if "constexpr" in declared:
        return False
    if "(" in declared:  # a function, unless it has a value for an argument or is a pointer
        return bool(re.match(r"""[^(]*\( ?[\d"'&*]""", declared))
    return bool(_CALL.search(value)) or not re.search(r"\bconst\b[^*]*$", declared)


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 70 else f"{line[:67]}..."
