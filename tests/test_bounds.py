"""The stated limits: what is past one is refused, and what is within one is done."""

import json
import re
import sys

import pytest
from support import ROOT, run
from test_plan import family

from kernshard.core import bounds
from kernshard.core.arch import parse_targets
from kernshard.core.errors import KernshardError
from kernshard.core.records import read_report
from kernshard.core.units import MIB
from kernshard.shards.plan import make_plan
from kernshard.spec import read_spec

HUNDRED = list(range(100))
FILES = {
    "spec": "kernshard.toml",
    "C++ file": "a.cpp",
    "costs file": "kernshard-costs.json",
    "dispatch log": "calls.log",
    "report": "report.json",
}


def chain(first, rule, length):
    """Derived values, each made from the one before."""
    return {"d0": first} | {f"d{i + 1}": rule.replace("_", f"d{i}") for i in range(length - 1)}


def plan_of(**table):
    return make_plan([family(**table)], parse_targets("80"), 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"axes": {f"n{i}": [1] for i in range(101)}}, "101 axes are over the limit of 100"),
        ({"derived": chain("n", "_", 201)}, "201 are over the limit of 200"),
        ({"where": "n" + " or n" * 2000}, "10,001 characters are over the limit of 10,000"),
        ({"where": "n" + "+n" * 4000}, "nested too deeply"),
        ({"where": "9**9**9"}, "Use names, numbers"),
        ({"where": "'x' * 1000000000 == 'x'"}, "fails for"),
        ({"where": "'%999999999d' % n == 'x'"}, "fails for"),
        ({"where": f"n < 0x{'f' * 5000}"}, "limit of 64 bits"),
        ({"derived": chain("9", "_ * _", 60), "where": "d59"}, "limit of 64 bits"),
        ({"derived": chain("'x'", "_ + _", 60), "function": "{{ d59 }}"}, "limit of 10,000"),
        ({"axes": {"n": {"a": "x" * 10**5}}, "function": "{{ n }}" * 11}, "limit of 1,000,000"),
        (
            {"axes": {"n": HUNDRED, "m": HUNDRED, "k": HUNDRED[:25]}, "function": "f" * 1001},
            "gemm.function: a key's text has 1,001 characters, over this family's limit of 1,000",
        ),
    ],
)
def test_a_family_past_a_limit_is_refused(table, message):
    with pytest.raises(KernshardError, match=re.escape(message)):
        plan_of(**table)


def test_a_family_at_the_limits_is_planned():
    plan = plan_of(
        axes={"n": [1, 2]} | {f"n{i}": [1] for i in range(bounds.AXES - 1)},
        derived=chain("n", "_ + _ - _", bounds.DERIVED_VALUES),
        where="n == 2" + " or n >= 3" * 999,
        function="f<{{ d199 }}>",
    )
    assert [member.text for member in plan.shards[0].instantiations] == ["f<2>"]


def test_a_projects_keys_are_counted_together(tmp_path):
    table = "definitions = '<f>'\ninstantiate = 'f'\n"
    table += f"axes = {{ a = {HUNDRED}, b = {HUNDRED}, c = {HUNDRED[:25]} }}\n"
    (tmp_path / "kernshard.toml").write_text("".join(f"[families.{n}]\n{table}" for n in "vwxyz"))
    with pytest.raises(KernshardError, match="1,250,000 keys are over the limit of 1,000,000"):
        read_spec(tmp_path / "kernshard.toml", {})


@pytest.mark.parametrize(("what", "name"), FILES.items())
def test_a_huge_file_is_refused_in_little_memory(tmp_path, what, name):
    spec = "only-called = 'calls.log'\nfamilies.f.sources = 'a.cpp'"
    for file, text in {"kernshard.toml": spec, "a.cpp": "", "calls.log": ""}.items():
        (tmp_path / file).write_text(text)
    with (tmp_path / name).open("wb") as stream:
        stream.truncate(4096 * MIB)  # sparse
    command = (sys.executable, "-m", "kernshard", "report" if what == "report" else "plan")
    output = run(
        "sh", "-c", 'ulimit -v 1000000; exec "$@"', "-", *command, cwd=tmp_path, fails=True
    )
    assert f"{name}: this is over the limit of {bounds.FILE_BYTES[what] // MIB} MiB" in output


@pytest.mark.parametrize("damage", [{"job_limit": 0}, {"cores": 10**12}, {"wall_seconds": 1e308}])
def test_a_number_that_no_build_writes_is_named(tmp_path, damage):
    report = {"version": 1, "wall_seconds": 1, "jobs": []} | damage
    (tmp_path / "report.json").write_text(json.dumps(report))
    with pytest.raises(KernshardError, match=next(iter(damage))):
        read_report(tmp_path / "report.json")


def test_the_docs_state_the_limits_of_the_code():
    section = (ROOT / "docs/spec.md").read_text().partition("## Limits")[2]
    counts = "FAMILY_KEYS PROJECT_KEYS AXES DERIVED_VALUES EXPRESSION_LENGTH KEY_TEXT FAMILY_TEXT"
    for name in counts.split():
        assert re.search(rf" {getattr(bounds, name):,}\b(?!,\d)", section), name
    for what, size in bounds.FILE_BYTES.items():
        assert re.search(rf"{re.escape(what)}.* {size // MIB} MiB", section), what
