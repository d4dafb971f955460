"""Properties of the parsers: of targets, sizes, expressions and C++."""

import re
from contextlib import suppress

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_plan import any_target

from kernshard.core.arch import format_targets, parse_targets
from kernshard.core.brackets import without_template_arguments
from kernshard.core.cpp import UnbalancedError, as_extern, statements, without_comments
from kernshard.core.errors import KernshardError
from kernshard.core.units import MIB, format_size, parse_size
from kernshard.driver.shard.packing import why_apart
from kernshard.spec.expression import Expression


def one_of(text):
    return st.sampled_from(text.split())


def joined(*parts):
    return st.tuples(*(st.just(p) if isinstance(p, str) else p for p in parts)).map(" ".join)


@given(st.lists(any_target, min_size=1, max_size=4), st.data())
def test_every_spelling_of_targets_means_the_same(targets, data):
    def spelled(target):
        dotted = f"{target.arch.number / 10}{target.arch.suffix}"
        others = {
            (True, True): [f"sm_{target.arch}", f"{dotted}+PTX", f"{dotted} + ptx"],
            (True, False): [dotted],
            (False, True): [f"compute_{target.arch}", f"compute_{dotted}"],
        }[target.real, target.virtual]
        return data.draw(st.sampled_from([str(target), str(target).upper(), *others]))

    between = data.draw(st.sampled_from([";", ";;", ", ", " ", "\xa0", "\r\n", "\\;", "\uff1b"]))
    around = data.draw(st.sampled_from(["{}", " {};", '"{}"', "\u201c{}\u201d", "[{}]"]))
    typed = around.format(between.join(map(spelled, targets)))
    assert parse_targets(typed) == parse_targets(format_targets(targets))


@given(
    st.integers(1, 4000),
    st.integers(1, 4),
    st.sampled_from(["", " ", "  ", "\xa0", "\u202f"]),
    st.sampled_from(["", "B", "iB"]),
    st.sampled_from([str, str.lower, str.upper, '"{}"'.format, " {}\r\n".format]),
)
def test_every_spelling_of_a_size_means_the_same(quarters, power, space, unit, typed):
    text = typed(f"{quarters / 4:g}{space}{' KMGT'[power]}{unit}")
    assert parse_size(text) == quarters * 1024**power // 4


@given(st.integers(MIB, 500_000 * MIB))
def test_a_printed_size_reads_back(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.05)


@pytest.mark.parametrize(
    "typed", ["1,5G", "1,024M", "12", "-1G", "0G", "50%", "1e9", "9" * 18 + "T"]
)
def test_a_size_in_doubt_is_refused(typed):
    with pytest.raises(KernshardError, match=r"not a size|no unit|above zero"):
        parse_size(typed)


EXPRESSIONS = st.recursive(
    one_of("a b 0 1 2 7 true false"),
    lambda part: st.one_of(
        joined(part, one_of("+ - * // % and or == != < <= > >="), part),
        joined("(", one_of("not -"), part, ")"),
        joined("(", part, "if", part, "else", part, ")"),
        joined("(", part, st.sampled_from(["in", "not in"]), "[", part, ",", part, "])"),
    ),
    max_leaves=8,
)


@given(EXPRESSIONS, st.integers(-3, 9), st.integers(-3, 9))
def test_an_expression_means_what_it_does_in_jinja(text, a, b):
    ours = Expression(text, ["a", "b"])
    try:
        expected = jinja2.Environment(optimized=False).compile_expression(text)(a=a, b=b)
    except ZeroDivisionError:
        with pytest.raises(KernshardError, match="by zero"):
            ours({"a": a, "b": b})
    else:
        assert repr(ours({"a": a, "b": b})) == repr(expected)


NOISE = st.sampled_from([" ", "\n", '/* }; " */', "// {; ' \\\n };\n", "/*\n#if*/"])
ARGUMENTS = st.sampled_from(
    ["1", "'}'", "'\\''", "1'000", 'g("\\";{")', 'g(R"-(")};)-")', "A<B<2>>"]
)
INSTANTIATIONS = joined("template", NOISE, "void f<", ARGUMENTS, ">()", NOISE, ";", NOISE)
CODE = st.lists(
    st.sampled_from(
        [
            *"{}();<>\"'\\\n#=",
            "/*",
            "*/",
            "//",
            'R"(',
            ')"',
            "namespace ",
            "template ",
            "static ",
            "M",
            "\n#define M ",
            '\n#include "k.h"\n',
        ]
    )
).map("".join)


@given(st.lists(INSTANTIATIONS, min_size=1, max_size=4), st.lists(one_of("a b::c"), max_size=2))
def test_comments_and_literals_hide_no_statement(texts, scopes):
    text = "".join(f"namespace {name} {{" for name in scopes) + "".join(texts) + "}" * len(scopes)
    found = list(statements(without_comments(text)))
    assert [(s.is_instantiation, s.scopes) for s in found] == [(True, tuple(scopes))] * len(texts)
    assert as_extern(text) == text.replace("template", "extern template")


@given(CODE)
def test_any_code_keeps_its_lines_and_places(text):
    code = without_comments(text)
    assert list(map(len, code.split("\n"))) == list(map(len, text.split("\n")))
    with suppress(UnbalancedError):
        starts = [statement.start for statement in statements(code)]
        assert starts == sorted(set(starts))


@given(st.lists(INSTANTIATIONS, min_size=1, max_size=3), st.data())
def test_a_name_of_its_own_is_what_keeps_a_file_from_being_packed(texts, data):
    def reason(body):
        code = without_comments("".join(body))
        text = f'# 1 "s"\nkernshard_counter 0 kernshard_counter 1\n# 1 "a.cu"\n{code}'
        return why_apart(text.encode(), ["a.cu"])

    place = data.draw(st.integers(0, len(texts)))
    assert reason(texts) is None
    assert "`int counter` of a.cu" in reason([*texts[:place], "int counter;", *texts[place:]])


@given(st.text("<>a"))
def test_template_arguments_go_from_the_inside_out(text):
    expected = text
    for _ in text:
        expected = re.sub("<[^<>]*>", "$", expected)
    assert without_template_arguments(text, "$") == expected
