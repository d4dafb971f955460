"""Finds the variables of which each translation unit gets its own."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernshard.core.brackets import without_template_arguments
from kernshard.spec.cpp import statements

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
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Variables:
    """What a header's own text shows. Each text here is the head of a statement."""

    first: str | None
    """The first statement that makes such a variable."""
    words: dict[str, str]
    """The words before it that would make one if they were a macro with a `static`."""

    def state(self, stateful_macros: set[str]) -> str | None:
        """The first statement that makes one, by itself or through one of these macros."""
        if self.words.keys().isdisjoint(stateful_macros):
            return self.first
        return next(head for word, head in self.words.items() if word in stateful_macros)


def variables(code: str) -> Variables:
    first = None
    words: dict[str, str] = {}
    for statement in list(statements(code)):
        head, body = statement.head, statement.body or ""
        is_internal = "" in statement.scopes or re.search(r"\bstatic\b", head)
        is_per_file = is_internal or _PER_FILE.match(head)
        if (is_internal and _has_statics(body)) or (
            is_per_file and not _NO_VARIABLE.match(head) and _is_variable(head)
        ):
            first = head
            break
        for word in _WORD.findall(f"{head} {body}" if is_internal else head):
            words.setdefault(word, head)
    return Variables(first, words)


def stateful_macros(macros: Mapping[str, Sequence[str]]) -> set[str]:
    """Those with a definition that holds a static variable, or names a macro that does."""
    found = [name for name, bodies in macros.items() if any(map(_has_statics, bodies))]
    users = defaultdict(list)
    for name, bodies in macros.items() if found else ():
        for word in _WORD.findall(" ".join(bodies)):
            users[word].append(name)
    for name in found:
        found += users.pop(name, [])
    return set(found)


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
    return bool(_CALL.search(value)) or not re.search(r"\bconst\b", declared.rpartition("*")[2])
