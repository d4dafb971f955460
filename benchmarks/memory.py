"""Builds whose jobs need more than the budget, beside fixed job counts that fit."""

import shutil
import threading
import time
from contextlib import suppress

import psutil
from harness import ROOT, cold_build, scratch_folder, write_project

from kernshard.core.units import format_size, parse_size

TOOLS = {"nvcc", "cicc", "ptxas", "cudafe++", "cc1plus", "gcc", "as"}


def watched_build(*arguments, **env):
    """Also measures the compilers' summed memory, apart from the gate."""
    peak, is_building = 0, True

    def watch():
        nonlocal peak
        while is_building:
            with suppress(psutil.Error):
                tools = [p for p in psutil.Process().children(recursive=True) if p.name() in TOOLS]
                peak = max(peak, sum(tool.memory_info().rss for tool in tools))
            time.sleep(0.1)

    thread = threading.Thread(target=watch)
    thread.start()
    result = cold_build(*arguments, KERNSHARD_STORE=0, **env)
    is_building = False
    thread.join()
    return *result, peak


with scratch_folder() as scratch:
    project = scratch / "gemm"
    spec = (ROOT / "benchmarks/shipped/pyproject.toml").read_text().partition("[tool.kernshard]")[2]
    spec = "[tool.kernshard]" + spec.replace("80;86;89;90;100;120", "80")
    cmake = f"project(p CXX CUDA)\ninclude({ROOT}/benchmarks/library.cmake)"
    write_project(project, cmake, spec + "shard-size = 4\n")
    gated = {"KERNSHARD_JOBS": 12, "KERNSHARD_MEMORY": "3000M"}
    log = scratch / "time.log"
    launcher = f"{shutil.which('time')};-a;-o;{log};-f;%M"
    for title, env in [
        ("12 jobs in 3000M, first build", gated),
        ("12 jobs in 3000M, costs known", gated),
        (
            "2 jobs, the most that fit",
            {"KERNSHARD_JOBS": 2, "CMAKE_CUDA_COMPILER_LAUNCHER": launcher},
        ),
    ]:
        seconds, report, peak = watched_build(project, scratch / "cache", **env)
        need = sum(job.peak_bytes for job in report.jobs if job.shard)
        print(
            f"{title}: {seconds:.1f} s, {len(report.abandoned)} repeated; all shards need "
            f"{format_size(need)}; peak {report.peak_bytes >> 20} MiB, watched {peak >> 20} MiB"
        )
    largest = max(job.peak_bytes for job in report.jobs) >> 20
    print(
        f"largest job: {largest} MiB; GNU time: {max(map(int, log.read_text().split())) >> 10} MiB"
    )

    # Jobs that need more than the first guess, and take it at 1 GiB a second.
    hungry = shutil.copytree(ROOT / "tests/packages/hungry", scratch / "hungry")
    for index in range(8):
        (hungry / f"job{index}.cpp").write_text("// 1000 1\n")
    budget = "2100M"
    for title in ("first build", "costs known"):
        seconds, report = cold_build(
            hungry, scratch / "cache", KERNSHARD_JOBS=8, KERNSHARD_MEMORY=budget
        )
        over = report.peak_bytes / parse_size(budget) - 1
        print(
            f"8 jobs of 1 GiB in {budget}, {title}: {seconds:.1f} s, peak {over:+.1%}, "
            f"{len(report.abandoned)} repeated"
        )
    print(
        f"2 such jobs at a time: {cold_build(hungry, scratch / 'cache', KERNSHARD_JOBS=2)[0]:.1f} s"
    )
