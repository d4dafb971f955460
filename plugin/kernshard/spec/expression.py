"""Expressions in Jinja's syntax: `where`, derived values, and what a placeholder holds."""

import re
from collections.abc import Collection, Mapping

from jinja2 import Environment, TemplateError, nodes
from jinja2.parser import Parser

from kernshard.core.bounds import EXPRESSION_LENGTH
from kernshard.core.errors import KernshardError, choices
from kernshard.spec.evaluation import UnsupportedError, evaluator, name_of
from kernshard.spec.pasted import odd_character

_SYNTAX = Environment()
_OTHER_LANGUAGES = {"&&": "and", "||": "or", "!": "not", "=": "==", "===": "==", "<>": "!="}
_MISSPELLED = re.compile(r"&&|\|\||<>|===|!(?!=)|(?<![=!<>])=(?!=)|\b(?:AND|OR|NOT|IN|IF|ELSE)\b")


class Expression:
    """An expression over known names."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        if len(text) > EXPRESSION_LENGTH:
            raise KernshardError(
                f"{len(text):,} characters are over the limit of {EXPRESSION_LENGTH:,} for an "
                "expression\n  Name its parts under `derived`."
            )
        self.text = " ".join(text.split())
        try:
            root = _parsed(text)
            self._evaluate = evaluator(root)
        except (TemplateError, ValueError, OverflowError, SyntaxError) as error:
            raise KernshardError(f"cannot read {self.text!r}: {error}{_hint(text)}") from None
        except RecursionError:
            raise KernshardError(
                f"cannot read {self.text!r}: it is nested too deeply\n"
                "  Name its parts under `derived`."
            ) from None
        except UnsupportedError:
            raise KernshardError(
                f"cannot read {self.text!r}\n"
                "  Use names, numbers, quoted labels, lists, comparisons, in, and, or, not, "
                "if/else and + - * // %."
            ) from None

        self.parts: list[nodes.Node] = [root]
        for part in self.parts:
            self.parts += () if name_of(part) else part.iter_child_nodes()
        self.names = sorted(set(filter(None, map(name_of, self.parts))))
        if unknown := [name for name in self.names if name not in known]:
            raise UnknownNamesError(unknown, known)

    def __call__(self, values: Mapping[str, object]) -> object:
        try:
            return self._evaluate(values)
        except (TypeError, ValueError, ArithmeticError) as error:
            given = {name: values[name] for name in self.names}
            raise KernshardError(f"{self.text!r} fails for {given!s:.300}: {error}") from None


class UnknownNamesError(KernshardError):
    def __init__(self, names: list[str], known: Collection[str]) -> None:
        super().__init__(*(f"unknown name {n!r}{choices(n, 'names here', known)}" for n in names))
        self.names = names


def cpp_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parsed(text: str) -> nodes.Expr:
    parser = Parser(_SYNTAX, text, state="variable")
    root = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected {parser.stream.current.value!r}")
    return root


def _hint(text: str) -> str:
    if odd := odd_character(" ".join(text.split())):
        return f"\n  {odd}"
    if found := _MISSPELLED.search(text):
        return f"\n  Write {_OTHER_LANGUAGES.get(found[0], found[0].lower())!r} for {found[0]!r}."
    if "{{" in text:
        return "\n  Names stand without braces here."
    if re.search(r"\b\d+[af]\b", text):
        return "\n  Write an architecture as a number, and ask for its letter with suffix == 'a'."
    return ""
