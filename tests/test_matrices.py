"""Axis entries that are tables, and derived values."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run
from test_plan import family

from kernshard.core.arch import parse_targets
from kernshard.core.errors import KernshardError
from kernshard.shards.plan import make_plan

TILES = {"small": {"m": 32, "sum": "float"}, "large": {"m": 128, "sum": "double"}}


def texts(**table):
    plan = make_plan([family(**table)], parse_targets("80"), 1)
    return {key: i.text for s in plan.shards for i in s.instantiations for key in i.keys}


def test_fields_and_derived_values_reach_the_text_and_where():
    assert texts(
        axes={"tile": TILES, "d": {"f16": "half", "f32": "float"}},
        derived={"warps": "tile.m // 32", "wide": "warps > 1 or d == 'f32'"},
        function="f<{{ d }}, {{ tile.sum }}, {{ warps * 2 }}, {{ wide }}>",
        where="wide and (tile == 'small' or tile.sum == 'double')",
    ) == {
        ("small", "f32"): "f<float, float, 2, true>",
        ("large", "f16"): "f<half, double, 8, true>",
        ("large", "f32"): "f<float, double, 8, true>",
    }


@given(st.lists(st.tuples(st.integers(1, 99), st.integers(1, 99)), min_size=1, unique=True))
def test_a_sparse_matrix_has_exactly_its_rows(rows):
    assert texts(
        axes={"s": [{"m": m, "n": n} for m, n in rows]},
        derived={"area": "s.m * s.n"},
        function="f<{{ s.m }}, {{ s.n }}>",
        where="area % 3 != 0",
    ) == {(f"{m}x{n}",): f"f<{m}, {n}>" for m, n in rows if m * n % 3}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"where": "tile.n > 1"}, "Did you mean 'tile.m'?"),
        ({"where": "tile.sum == 'half'"}, "'half' is not a label of tile.sum"),
        ({"where": "'huge' in tile"}, "'huge' is not part of any label of tile"),
        ({"where": "tile.m.real"}, "Use names, numbers"),
        ({"derived": {"a": "b", "b": "a"}}, "derived.a: unknown name 'b'"),
        ({"derived": {"a": "target"}}, "derived.a: unknown name 'target'"),
        ({"derived": {"tile": "1"}}, "this name is taken"),
        ({"derived": {"a": "[1]"}, "where": "a"}, "a is [1], not an integer"),
        ({"axes": {"tile": [{"m": 1}, {"n": 2}]}}, "needs the same fields (m)"),
        ({"axes": {"tile": [{"m": 1}, 2]}}, "needs the same fields (m)"),
        ({"axes": {"tile": [{"m": 1}, {"m": "2"}]}}, "the field m mixes types"),
        ({"axes": {"tile": [{"m": 1}, {"m": 1}]}}, "listed twice"),
    ],
)
def test_a_mistake_gives_one_message_with_its_cause(table, message):
    with pytest.raises(KernshardError, match=re.escape(message)) as caught:
        texts(**{"axes": {"tile": TILES}, "function": "f<{{ tile.m }}>"} | table)
    assert len(caught.value.messages) == 1


def test_the_dispatch_gives_fields_back_and_only_sees_them(package):
    project = package("plain_cxx")
    rows = "[{ by = 2, odd = false }, { by = 3, odd = true }]"
    project.edit("pyproject.toml", "axes.factor = [2, 3, 7919]", f"axes.factor = {rows}")
    project.edit("pyproject.toml", "{{ factor }}", "{{ factor.by }}")
    project.edit("pyproject.toml", "factor == 3", "factor.odd")
    (project.root / "src/main.cpp").write_text("""
        #include <kernels/scale.h>
        #include <iostream>
        using namespace kernels::scale;
        static_assert(factor_fields(Factor::_3_true).odd);
        int main() {
          for (Key key : built()) std::cout << factor_fields(key.factor).by << get(key)(1) << ' ';
        }
    """)
    project.configure(env={"KERNSHARD_ONLY": "factor.by == 3"})
    project.build()
    assert run(project.built("app")) == "33 33 "
