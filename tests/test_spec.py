import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, kernshard
from test_plan import family

from kernshard.core.arch import parse_targets
from kernshard.core.errors import KernshardError
from kernshard.shards.plan import make_plan
from kernshard.spec.family_reader import read_family

TOKENS = "n 2 0 'a' ( ) [ ] , == < in not and if else * // - %"


def test_all_mistakes_are_reported_at_once_with_their_keys(tmp_path):
    (tmp_path / "pyproject.toml").write_text("""
        [tool.kernshard]
        job = 4
        [tool.kernshard.families.gemm]
        definitions = ["missing.cuh"]
        function = "gemm<{{ tiles }}>"
        where = "stage > 2"
        tiers = ["80", "ampere"]
        shard-size = 0
        compile-options = ["-arch=sm_80"]
        axes.tile = [32, 32]
        axes.stages = [2, 3]
        [tool.kernshard.families.linear]
        template = "weight_only"
    """)
    message = kernshard("plan", tmp_path, fails=True)
    gemm = "axes.tile compile-options definitions function shard-size signature tiers where"
    assert sorted(re.findall(r"^error: pyproject.toml: tool.kernshard.(\S+): ", message, re.M)) == [
        *(f"families.gemm.{key}" for key in gemm.split()),
        "families.linear.template",
        "job",
    ]
    assert (
        "error: pyproject.toml: tool.kernshard.families.gemm.where: unknown name 'stage'\n"
        "  names here: tile, stages, tier, target, suffix, tiers. Did you mean 'stages'?\n"
    ) in message


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"where": "typo"}, "unknown name 'typo'"),
        ({"where": "d == 'fp16'"}, "'fp16' is not a label of d"),
        ({"where": "d in ['f16', 'half']"}, "'half' is not a label of d"),
        ({"where": "tier == '90a'"}, "compare it with a plain number"),
        ({"where": "n > 1 && n < 3"}, "Write 'and' for '&&'"),
        ({"where": "n = 1"}, "Write '==' for '='"),
        ({"where": "d"}, "not true or false"),
        ({"where": "d > 3"}, "fails for {'d': 'f16'}"),
        ({"where": "d * 999999999999 == d"}, "fails for"),
        ({"where": "d.__class__"}, "Use names, numbers"),
        ({"where": "(" * 2000 + "n" + ")" * 2000}, "cannot read"),
        ({"language": "cxx", "where": "target > 80"}, "unknown name 'target'"),
        ({"language": "cxx", "tiers": [80]}, "has no tiers"),
        ({"signature": "void({{ d }})"}, "cannot hold a placeholder"),
        ({"compile-options": ["-rdc=true"]}, "cannot be compiled with -rdc=true"),
        ({"compile-options": "-Xcompiler -O2,-flto"}, "cannot be compiled with -flto"),
        ({"axes": {"n": []}}, "at least one value"),
        ({"axes": {"n": [0.5]}}, "not an integer"),
        ({"axes": {"n": ["a-b", "a_b"]}}, "would both be a_b"),
        ({"axes": {"n": [1], "tier": [1]}}, "reserved"),
        ({"axes": {name: list(range(100)) for name in "nmko"}}, "over the limit of 250,000"),
        ({"shard_size": 2}, "Did you mean 'shard-size'?"),
    ],
)
def test_a_mistake_names_its_cause(table, message):
    table = {"axes": {"n": [1, 2], "d": {"f16": "half"}}} | table
    with pytest.raises(KernshardError, match=re.escape(message)):
        make_plan([family(**table)], parse_targets("80"), 1)


@given(st.lists(st.sampled_from(TOKENS.split())))
def test_any_where_plans_or_names_itself(words):
    try:
        plan = make_plan([family(where=" ".join(words))], parse_targets("80"), 1)
    except KernshardError as error:
        assert str(error).startswith("gemm.where: ")
    else:
        assert len(plan.shards) + len(plan.families[0].pruned) == 1


@pytest.mark.parametrize(
    ("function", "text"),
    [
        ("f<{{ on }}, {{ not on }}>", "f<true, false>"),
        ("f<Shape{{1}}, Pair{{1, 2u}}, {{n}}>", "f<Shape{{1}}, Pair{{1, 2u}}, 64>"),
        ("f<Tile{{{ n }}}, {{ n // 2 }}>", "f<Tile{64}, 32>"),
        ("f<{{ n }} /* {% {# */>", "f<64 /* {% {# */>"),
    ],
)
def test_placeholders_leave_cpp_alone(function, text):
    assert (
        family(function=function, axes={"n": [64], "on": [True]}).instantiation((64, True)) == text
    )


def test_numbers_as_table_keys_are_numbers():
    gemm = family(axes={"n": {"64": "Small", "128": "Large"}}, where="n > 64")
    [shard] = make_plan([gemm], parse_targets("80"), 1).shards
    assert (shard.keys, shard.instantiations[0].text) == ([(128,)], "f<Large>")


def test_a_template_is_narrowed_but_not_redefined():
    table = {"template": "weight_only_linear", "where": "dtype == 'bf16' and tile == 64"}
    plan = make_plan([read_family("linear", table, Path(), "linear")], parse_targets("80"), 1)
    assert len(plan.shards[0].keys) == 32
    with pytest.raises(KernshardError, match=r"linear\.function: the template sets this"):
        read_family("linear", table | {"function": "f"}, Path(), "linear")


def test_a_spec_saved_on_windows_gives_the_same_plan(package):
    project = package("images")
    clean = project.plan("--archs", "90")
    spec = project.root / "pyproject.toml"
    spec.write_text(spec.read_text().replace("src/", "src\\\\"), "utf-8-sig", newline="\r\n")
    assert project.plan("--archs", "90") == clean


def test_the_sample_builds_every_gemm_on_request():
    assert "138 of 768 keys" in kernshard("plan", ROOT / "sample_project")
    assert "480 of 768 keys" in kernshard("plan", ROOT / "sample_project", "-DALL_GEMMS=ON")
