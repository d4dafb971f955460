"""The C++ text of `function` and `instantiate`, with its `{{ placeholders }}`."""

import re
from collections.abc import Collection, Mapping

from kernshard.core.errors import KernshardError
from kernshard.spec.expression import Expression, cpp_text

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")


class CodeTemplate:
    """Braces that name nothing, as in `{{1, 2}}`, stay C++."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self._parts: list[str | Expression] = []
        expressions: dict[str, Expression] = {}
        for index, part in enumerate(_PLACEHOLDER.split(text.strip())):
            if index % 2 == 0:
                self._parts.append(part)
            elif re.search(r"\b(?!true\b|false\b)[A-Za-z_]", part):
                expressions[part] = expressions.get(part) or Expression(part, known)
                self._parts.append(expressions[part])
            else:
                self._parts.append("{{" + part + "}}")
        for name in () if expressions else re.findall(r"\{\s*([\w.]+)\s*\}", text):
            if name in known:
                raise KernshardError(f"a placeholder has double braces; write {{{{ {name} }}}}")
        self.names = tuple(sorted({name for e in expressions.values() for name in e.names}))

    def render(self, values: Mapping[str, object], most_characters: int) -> str:
        pieces = [p if isinstance(p, str) else cpp_text(p(values)) for p in self._parts]
        if (length := sum(map(len, pieces))) > most_characters:
            raise KernshardError(
                f"a key's text has {length:,} characters, over this family's limit of "
                f"{most_characters:,}\n  Move the code into a header, and name it here."
            )
        return "".join(pieces)
