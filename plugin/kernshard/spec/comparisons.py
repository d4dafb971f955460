"""Finds the constants that an expression compares its names with."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

from jinja2 import nodes

from kernshard.spec.evaluation import name_of
from kernshard.spec.expression import Expression

Relation = Literal["equals", "holds", "orders"]
"""As in `tile == 64` or `tile in [64]`; in `'bwd' in file`; and in `tile < 64`."""
_Sequence = nodes.List | nodes.Tuple
_COMPUTED = object()


class Comparison(NamedTuple):
    names: tuple[str, ...]
    """Several for `64 in [tile.m, tile.n]`, where any one may match."""
    relation: Relation
    value: object


def comparisons(
    expression: Expression, known: Mapping[str, object] | None = None
) -> Iterator[Comparison]:
    """Names in `known` count as the constants that they stand for."""

    def as_written(node: nodes.Expr) -> nodes.Expr:
        name = name_of(node)
        return _literal(known[name]) if known and name and name in known else node

    for part in expression.parts:
        if isinstance(part, nodes.Compare):
            sides = map(as_written, [part.expr, *(operand.expr for operand in part.ops)])
            for (left, right), operand in zip(pairwise(sides), part.ops, strict=True):
                if operand.op in {"in", "notin"}:
                    yield from _membership(left, right)
                else:
                    yield from _pair(
                        left, right, "equals" if operand.op in {"eq", "ne"} else "orders"
                    )


def _membership(item: nodes.Expr, whole: nodes.Expr) -> Iterator[Comparison]:
    value = _constant(item)
    if isinstance(whole, nodes.CondExpr):
        for branch in _branches(whole):
            yield from _membership(item, branch)
    elif not isinstance(whole, _Sequence):
        if (name := name_of(whole)) and value is not _COMPUTED:
            yield Comparison((name,), "holds", value)
        elif (name := name_of(item)) and isinstance(text := _constant(whole), str):
            yield Comparison((name,), "equals", text)  # `('f16')` is no list
    elif value is _COMPUTED:
        for member in whole.items:
            yield from _pair(item, member, "equals")
    elif (names := tuple(filter(None, map(name_of, whole.items)))) and len(names) == len(
        whole.items
    ):
        yield Comparison(names, "equals", value)


def _pair(left: nodes.Expr, right: nodes.Expr, relation: Relation) -> Iterator[Comparison]:
    if isinstance(left, _Sequence) and isinstance(right, _Sequence):
        for sides in zip(left.items, right.items, strict=False):
            yield from _pair(*sides, relation)
        return
    for own, other in ((left, right), (right, left)):
        if not (name := name_of(own)):
            continue
        if isinstance(other, nodes.CondExpr):
            for branch in _branches(other):
                yield from _pair(own, branch, relation)
        elif (value := _constant(other)) is not _COMPUTED:
            yield Comparison((name,), relation, value)


def _branches(node: nodes.CondExpr) -> list[nodes.Expr]:
    return [node.expr1, node.expr2] if node.expr2 else [node.expr1]


def _constant(node: nodes.Expr) -> object:
    match node:
        case nodes.Const(value=value):
            return value
        case nodes.Neg(node=nodes.Const(value=int(number) | float(number))):
            return -number
        case nodes.List(items=items) | nodes.Tuple(items=items):
            values = list(map(_constant, items))
            return _COMPUTED if _COMPUTED in values else values
    return _COMPUTED


def _literal(value: object) -> nodes.Expr:
    return (
        nodes.List(list(map(_literal, value))) if isinstance(value, tuple) else nodes.Const(value)
    )
