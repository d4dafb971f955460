"""Specs as people type, paste and save them."""

import re

import pytest
from support import ROOT, kernshard

from kernshard.core.arch import parse_targets
from kernshard.core.errors import KernshardError
from kernshard.shards.plan import make_plan
from kernshard.shards.plan.describe import plan_json
from kernshard.spec import read_spec

CLEAN = """\
[tool.kernshard]
memory = "1.5 GiB"
options = { FP8 = false, TILES = [32, 64] }
[tool.kernshard.families.gemm]
definitions = ["<gemm.h>"]
function = "gemm<{{ dtype }}, {{ tile }}>"
signature = "void(const Args&)"
compile-options = ["-O3"]
tiers = [80]
where = "tile in TILES and (target >= 86 or tile == 32) and (FP8 or dtype != 'fp8')"
axes.dtype = { f16 = "half", fp8 = "e4m3" }
axes.tile = [32, 64, 128]
"""


def planned(folder, text):
    (folder / "pyproject.toml").write_bytes(text.encode())
    spec = read_spec(folder / "pyproject.toml", {})
    return plan_json(make_plan(spec.families, parse_targets("80;90"), 2))["shards"], spec.settings


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", " \r\n"),
        ("1.5 GiB", "1.5\xa0GiB"),
        ("tile in TILES", "tile\xa0in\xa0TILES"),
        ("TILES = [32, 64]", 'TILES = ["32", "64"]'),
        ("[32, 64, 128]", '["32", "64", "128"]'),
        ("tiers = [80]", "tiers = 8.0"),
        ("tiers = [80]", 'tiers = "sm_80;"'),
        ('["<gemm.h>"]', '" <gemm.h>"'),
        ('{{ tile }}>"', '{{tile}}>;"'),
    ],
)
def test_this_gives_the_plan_of_the_clean_spec(tmp_path, clean, typed):
    assert clean in CLEAN
    shards, settings = planned(tmp_path, CLEAN.replace(clean, typed))
    assert shards == planned(tmp_path, CLEAN)[0]
    assert settings.memory_bytes == 3 << 29


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("memory =", "memory\xa0=", "U+00A0 (no-break space). Type a plain space."),
        ("memory =", "\u200bmemory =", "It is invisible; delete it."),
        ('"1.5 GiB"', "\u201c1.5 GiB\u201d", "Type a straight quote."),
        (
            "[tool.kernshard]",
            "```toml\n[tool.kernshard]",
            "    ```toml\n  This is a Markdown fence",
        ),
        ("tiers", "<<<<<<< HEAD\ntiers", "merge conflict"),
        ("tiers", "// Ampere\ntiers", "A comment starts with #."),
        ('"1.5 GiB"', "12G", "    memory = 12G\n  Text stands in quotes"),
        ("[80]", "[80, 90a]", "Text stands in quotes"),
        ("false", "False", "in lower case"),
        ("<gemm.h>", "src\\gemm.h", "Write a path with /"),
        ("tiers =", "tiers:", "key = value"),
        ("tiers = [80]", "tiers = [80]\ntiers = [90]", "given before"),
        ('"half", ', '"half",\n', "stands on one line"),
        ('GiB"', "GiB", "Close the quote."),
        ("128]", "128", "left open"),
        ("tool.kernshard.families", "families", "write it as tool.kernshard.families"),
        ("tool.kernshard", "kernshard", "write it as tool.kernshard"),
        ("tool.kernshard", "tool.Kernshard", "tool.Kernshard would be ignored"),
        ("families", "family", "Did you mean 'families'?"),
        ("const Args", "const\xa0Args", "signature: the compiler cannot read"),
        ("-O3", "\u2013O3", "Type a plain hyphen."),
        ("{{ dtype }}, {{ tile }}", "{dtype}, {tile}", "write {{ dtype }}"),
        ("'fp8'", "\u2018fp8\u2019", "Type a straight quote."),
        ("'fp8'", "fp8", "For the label of dtype, write it in quotes."),
        (" and ", " AND ", "Write 'and' for 'AND'."),
        ("tile == 32", "{{ tile }} == 32", "without braces"),
        ("tile == 32", "tile == 32 or 64", "`or 64` compares nothing"),
        (">= 86", ">= 8.6", "write 86 for 8.6"),
        (">= 86", ">= 860", "write 86 for 860"),
        (">= 86", "== 90a", "suffix == 'a'"),
        ("false", '"OFF"', "'OFF' is text, which would count as true"),
        ("memory", 'cache-dir = "~no one/x"\nmemory', "cache-dir: there is no home folder"),
    ],
)
def test_this_gives_a_message_with_the_cause(tmp_path, clean, typed, message):
    assert clean in CLEAN
    with pytest.raises(KernshardError, match=re.escape(message)):
        planned(tmp_path, CLEAN.replace(clean, typed))


def test_text_in_any_script_is_printed_in_any_locale(tmp_path):
    report = (ROOT / "tests/stored/report-1.json").read_text().replace("sample_project", "\\u6838")
    (tmp_path / "report.json").write_text(report)
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "<h1>\u6838 built" in kernshard("report", tmp_path, "--format", "html", env=env)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--archs", ";"], "--archs: ';' names no target"), (["-j", "0"], "--jobs: '0' is not a")],
)
def test_a_slip_on_the_command_line_is_named(tmp_path, arguments, message):
    (tmp_path / "kernshard.toml").write_text(CLEAN)
    assert message in kernshard("plan", tmp_path, *arguments, fails=True)


def test_the_command_tells_its_version_and_only_its_public_commands():
    assert re.fullmatch(r"kernshard \d\S+\n", kernshard("--version"))
    assert "_configure" not in kernshard("build", fails=True)


def test_a_setting_in_another_encoding_is_named(tmp_path):
    (tmp_path / "kernshard.toml").touch()
    with pytest.raises(KernshardError, match=r"KERNSHARD_JOBS: .* not UTF-8"):
        read_spec(tmp_path / "kernshard.toml", {"KERNSHARD_JOBS": "4\udca0"})


def test_a_line_typed_into_a_dispatch_log_keeps_its_key(tmp_path):
    (tmp_path / "calls.log").write_bytes(b"\r\n gemm : dtype = f16,tile=64 \r\n")
    shards, _ = planned(tmp_path, CLEAN.replace("memory", 'only-called = "calls.log"\nmemory'))
    assert [shard["keys"] for shard in shards] == [[{"dtype": "f16", "tile": 64}]]
