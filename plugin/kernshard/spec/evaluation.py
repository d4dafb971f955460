"""What the parts of an expression mean. Jinja parses it; only what stands here can run."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import nodes

from kernshard.core.bounds import EXPRESSION_DEPTH, EXPRESSION_LENGTH, NUMBER
from kernshard.spec.switches import is_off

Evaluate = Callable[[Mapping[str, Any]], Any]
"""From the values of the names. Raises TypeError, ValueError or ArithmeticError."""
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class UnsupportedError(Exception):
    """Jinja has this, and Kernshard does not."""


def evaluator(node: nodes.Node, depth: int = 0) -> Evaluate:
    if depth > EXPRESSION_DEPTH:
        raise RecursionError

    def inner(part: nodes.Node) -> Evaluate:
        return evaluator(part, depth + 1)

    match node:
        case nodes.Const(value=value):
            _bounded(value)
            return lambda _: value
        case nodes.Name() | nodes.Getattr() if name := name_of(node):
            return operator.itemgetter(name)
        case nodes.List(items=items) | nodes.Tuple(items=items):
            kind, parts = list if isinstance(node, nodes.List) else tuple, list(map(inner, items))
            return lambda values: kind([part(values) for part in parts])
        case nodes.Not(node=operand):
            negated = inner(operand)
            return lambda values: not _truth(negated(values))
        case nodes.Neg(node=operand):
            number = inner(operand)
            return lambda values: -number(values)
        case nodes.And() | nodes.Or():
            return _logic(isinstance(node, nodes.Or), list(map(inner, operands(node))))
        case nodes.BinExpr(operator=symbol) if symbol in _ARITHMETIC:
            apply, left, right = _ARITHMETIC[symbol], inner(node.left), inner(node.right)
            return lambda values: _bounded(apply(left(values), right(values)))
        case nodes.Compare(expr=first, ops=rest):
            return _chain(inner(first), [(_COMPARISONS[o.op], inner(o.expr)) for o in rest])
        case nodes.CondExpr(expr2=last):
            test, then, other = inner(node.test), inner(node.expr1), inner(last) if last else _stop
            return lambda values: then(values) if _truth(test(values)) else other(values)
    raise UnsupportedError


def name_of(node: nodes.Node) -> str | None:
    """`tile.m` is one name, so that no expression ever reads an attribute of an object."""
    match node:
        case nodes.Name(name=name):
            return name
        case nodes.Getattr(node=nodes.Name(name=name), attr=field) if field[0] != "_":
            return f"{name}.{field}"
    return None


def operands(node: nodes.And | nodes.Or) -> list[nodes.Expr]:
    """Those of a whole run of `and`, or of `or`, however long it is."""
    found: list[nodes.Expr] = []
    left: nodes.Expr = node
    while isinstance(left, type(node)):
        found.append(left.right)
        left = left.left
    return [left, *reversed(found)]


def _logic(decisive: bool, parts: list[Evaluate]) -> Evaluate:
    def evaluate(values: Mapping[str, Any]) -> object:
        for part in parts:
            if _truth(result := part(values)) is decisive:
                break
        return result

    return evaluate


def _chain(first: Evaluate, rest: list[tuple[Callable[[Any, Any], bool], Evaluate]]) -> Evaluate:
    def evaluate(values: Mapping[str, Any]) -> bool:
        left = first(values)
        for holds, part in rest:
            right = part(values)
            if not holds(left, right):
                return False
            left = right
        return True

    return evaluate


def _stop(_: Mapping[str, Any]) -> None:
    raise ValueError("its `if` is false and has no `else`")


def _truth(value: object) -> bool:
    if type(value) is str and value and is_off(value):
        raise ValueError(
            f"{value!r} is text, which would count as true\n"
            "  Give a switch the default true or false, without quotes."
        )
    return bool(value)


def _bounded(value: object) -> object:
    if isinstance(value, int):
        if not -NUMBER < value < NUMBER:
            raise OverflowError("a number is over the limit of 64 bits")
    elif isinstance(value, str | list | tuple) and len(value) > EXPRESSION_LENGTH:
        raise OverflowError(f"a text or list is longer than the limit of {EXPRESSION_LENGTH:,}")
    return value


def plain(value: object) -> object:
    """The form in which values are compared. An option's "64" is the label 64, as in an axis."""
    if isinstance(value, str):
        return int(value) if _INTEGER.fullmatch(value) else value
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def _equal(left: object, right: object) -> bool:
    if type(left) is type(right) and isinstance(left, int | str):
        return left == right
    return plain(left) == plain(right)


def _within(item: object, whole: Any) -> bool:
    if item in whole:
        return True
    item = plain(item)
    if isinstance(item, str) or isinstance(whole, str):  # there is no other way to spell these
        return False
    return item in map(plain, whole)


_ARITHMETIC: dict[str, Callable[[Any, Any], object]] = {
    "+": operator.add,
    "-": operator.sub,
    "//": operator.floordiv,
    # On text, these two would repeat and format it.
    "*": lambda left, right: operator.index(left) * operator.index(right),
    "%": lambda left, right: operator.index(left) % operator.index(right),
}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _equal,
    "ne": lambda left, right: not _equal(left, right),
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": _within,
    "notin": lambda item, whole: not _within(item, whole),
}
