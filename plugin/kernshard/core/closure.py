"""Follows references."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def closure(starts: Iterable[T], edges: Mapping[T, list[T]]) -> set[T]:
    """`starts`, and all that they lead to."""
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
