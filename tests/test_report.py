import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import jsonschema
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, kernshard

from kernshard.core.records import Job, Report, Tool, read_report, report_schema
from kernshard.core.units import GIB, MIB
from kernshard.gate.oversize import oversize_notes
from kernshard.report import FORMATS, summarize

NASTY = "<script>alert(1)</script> a|b *c* \x1b[2J"


def job(source, start, seconds, peak=100 * MIB, **more):
    more = {"output_bytes": MIB, "fingerprint": source, "library": "lib"} | more
    return Job(source, start, start + seconds, more.pop("cpu", seconds), peak, **more)


def report(jobs, slots=2, **more):
    wall = more.pop("wall", max(entry.end for entry in jobs))
    more = {"memory_budget": 16 * GIB, "cores": slots} | more
    return Report(version=1, wall_seconds=wall, job_limit=slots, jobs=jobs, **more)


def crowd(count):
    return [job(f"src/{i}{NASTY * 3}.cpp", i // 64, 1, family=f"f{i % 700}") for i in range(count)]


def verdicts(now, then):
    return {(c.name, c.verdict) for c in summarize(report(now), report(then)).comparison.changes}


def test_a_build_leaves_four_files_and_follows_the_published_schema(package):
    project = package("plain_cxx")
    project.pip_wheel("-Ckernshard.report-dir=reports")
    folder = project.root / "reports"
    assert {file.name for file in folder.iterdir()} == {
        "report.json",
        "report.html",
        "report.md",
        "trace.json",
    }
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())
    assert schema == report_schema()
    saved = json.loads((folder / "report.json").read_text())
    jsonschema.validate(saved, schema)
    shards = {shard["name"] for shard in project.plan()["shards"]}
    assert shards < {Path(row["source"]).stem for row in saved["jobs"]}
    assert all(0 < row["start"] < row["end"] < saved["wall_seconds"] for row in saved["jobs"])
    events = json.loads(kernshard("report", folder, "--format", "trace"))["traceEvents"]
    assert shards < {event["name"] for event in events if event["ph"] == "X"}


def test_a_stored_report_of_version_1_opens_whole():
    file = ROOT / "tests/stored/report-1.json"
    stored, opened = json.loads(file.read_text()), msgspec.to_builtins(read_report(file))

    def within(part, whole):
        if isinstance(part, dict):
            return all(within(value, whole[key]) for key, value in part.items())
        return all(map(within, part, whole)) if isinstance(part, list) else part == whole

    assert within(stored, opened)
    assert "weight_only_linear" in kernshard("report", file)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 1, "wall', "not a whole report"), ('{"version": 99}', "Upgrade Kernshard")],
)
def test_an_unreadable_report_is_named(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    assert message in kernshard("report", tmp_path / "report.json", fails=True)


def test_budgets_fail_the_command_but_not_the_build(package):
    project = package("plain_cxx")
    assert "there is no report" in kernshard("report", project.root, fails=True)
    budgets = (
        '[tool.kernshard.budgets]\ncpu-seconds = 0.01\npeak-memory = "1M"\nwheel-size = "1K"\n'
    )
    project.append("pyproject.toml", budgets)
    project.wheel()
    output = kernshard("report", project.root, fails=True)
    assert re.findall(r"^error: (.*) is ", output, re.M) == [
        "CPU time",
        "Peak memory",
        "Wheel size",
    ]
    project.edit("pyproject.toml", budgets, '[tool.kernshard.budgets]\nwheel-size = "1G"\n')
    assert "over its budget" not in kernshard("report", project.root)


@pytest.mark.parametrize(
    ("built", "limit", "action", "saving"),
    [
        (report([job(f"{i}", i // 2 * 10, 10) for i in range(8)]), "cores", "Build on 4 cores", 20),
        (report([job("a", 0, 100), job("b", 0, 1)]), "one long job", "Split a", 39),
        (
            report([job(f"{i}", i * 10, 10, 10 * GIB, queued=0.001) for i in range(4)]),
            "memory",
            "Give the build 20.0 GiB",
            20,
        ),
        (report([job("a", 0, 10), job("b", 10, 10)], 1, cores=8), "cores", "Raise jobs", 10),
    ],
)
def test_the_limit_is_named_and_the_advice_has_its_seconds(built, limit, action, saving):
    summary = summarize(built)
    assert summary.headline.endswith(f"limited by {limit}")
    assert summary.advice[0].action.startswith(action)
    assert summary.advice[0].seconds == pytest.approx(saving)


def test_repeated_cicc_passes_suggest_tiers():
    passes = [Tool("cicc", f"compute_{arch}", 3.0, MIB) for arch in (80, 90, 100)]
    built = report([job(f"{i}", 0, 10, family="gemm", tools=passes) for i in range(2)])
    assert summarize(built).advice[0].action.startswith("Give gemm tiers")


@given(st.lists(st.tuples(st.floats(0, 50), st.floats(0, 50)), min_size=1, max_size=20))
def test_every_second_has_one_limit_and_every_format_renders(spans):
    summary = summarize(report([job(f"{i}", *span) for i, span in enumerate(spans)], wall=100))
    assert sum(summary.limits.values()) == pytest.approx(100)
    assert all(render(summary) for render in FORMATS.values())


def test_a_baseline_tells_change_from_noise_and_caches():
    then = [job(name, 0, 10) for name in "abcdef"]
    slow_machine = [job(name, 0, 14 + i * 0.2) for i, name in enumerate("abcdef")]
    assert verdicts(slow_machine, then) == set()

    edited = [*slow_machine[:4], job("e", 0, 14, fingerprint="comment added")]
    edited.append(job("f", 0, 25, 200 * MIB, fingerprint="heavier", output_bytes=2 * MIB))
    assert verdicts(edited, then) == {("f", "slower"), ("f", "larger"), ("f", "more memory")}

    cached = [job(name, 0, 0.01, MIB, cached=True, fingerprint="other") for name in "abcdef"]
    assert verdicts(then, cached) == verdicts(cached, then) == set()


def test_a_real_edit_shows_against_the_baseline(package, tmp_path):
    project = package("plain_cxx")
    project.wheel(
        {"KERNSHARD_CACHE_DIR": str(tmp_path / "1"), "KERNSHARD_REPORT_DIR": "old"}, report=False
    )
    project.edit(
        "src/text.h",
        "inline const",
        '#include <regex>\ninline std::regex costly("a");\ninline const',
    )
    project.edit(
        "src/text.h", "namespace demo {\n\n#include <regex>", "#include <regex>\nnamespace demo {"
    )
    project.wheel()
    output = kernshard("report", project.root, "--baseline", project.root / "old/report.json")
    assert re.findall(r"^(\S+) +slower", output, re.M) == ["text"]


def test_what_was_not_measured_is_unknown():
    summary = summarize(report([job("a", 0, 1, None, cpu=None)]))
    assert summary.facts["CPU time"] == "unknown"
    assert summary.facts["Peak memory"].startswith("unknown")


def test_more_than_2_gb_of_device_code_names_the_largest(tmp_path):
    for name, arch, size in [("a", 90, 2 * GIB), ("b", 80, 32 * MIB), ("own", 80, MIB)]:
        with (tmp_path / f"{name}.cu.o").open("wb") as file:  # one cubin, of holes
            file.write(b"\x50\xed\x55\xba\x01\x00\x10\x00" + struct.pack("<Q", size))
            file.write(struct.pack("<HxxIQ12xI8xQ", 2, 64, size - 64, arch, 0))
            file.truncate(size + 16)
    assert oversize_notes(tmp_path, {"a": "big", "b": "small"})[1:] == [
        "The largest families are big 2.0 GiB, small 32.0 MiB, no family 1.0 MiB.",
        "The largest targets are sm_90 2.0 GiB, sm_80 33.0 MiB.",
    ]


def test_markdown_is_small_and_names_stay_text():
    summary = summarize(report(crowd(5000), 64, project=NASTY))
    text = FORMATS["markdown"](summary)
    assert len(text.encode()) < MIB
    assert "&lt;script&gt;alert(1)&lt;/script&gt; a\\|b \\*c\\*" in text
    assert "<script>" not in text
    assert "\x1b" not in text + FORMATS["text"](summary)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_the_page_works_in_chromium(tmp_path):
    page = FORMATS["html"](summarize(report(crowd(5000), 64, project=NASTY)))
    assert not re.search(r"(src|href)=|url\(|@import", page)
    headings = ["What limited it", "What to change", "Timeline", "By family", "By shard and file"]
    assert re.findall("<h2>(.*?)</h2>", page) == [*headings, "Wall time by job count, predicted"]
    check = """<script>
      const table = [...document.querySelectorAll(".sortable")].pop();
      const visible = () => [...table.tBodies[0].rows].filter(row => !row.hidden);
      const before = visible().length;
      table.querySelector("button").click();
      const first = visible()[0].cells[0].textContent.slice(0, 13);
      [...document.querySelectorAll(".more")].pop().click();
      const bars = document.querySelectorAll("#timeline rect").length;
      document.body.textContent = [document.scripts.length, bars, before, first, visible().length];
    </script></body>"""
    (tmp_path / "page.html").write_text(page.replace("</body>", check))
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    options = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    options += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<body>2,5000,15,src/0&lt;script&gt;,5000" in dom
