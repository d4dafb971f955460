"""The gate around real builds."""

import os
import re
import signal
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest
from support import kernshard, run

from kernshard.core.machine import usable_cores
from kernshard.core.units import MIB


@pytest.fixture
def hungry(package):
    def make(*jobs, folder="project"):
        project = package("hungry", folder)
        for index, (megabytes, seconds) in enumerate(jobs):
            text = f"// {megabytes} {seconds}\nint f{index}() {{ return {index}; }}\n"
            (project.root / f"job{index}.cpp").write_text(text)
        return project

    return make


def most_at_once(runs):
    return max(sum(other.start <= job.start < other.end for other in runs) for job in runs)


def wait_for(process, matches):
    """A descendant of `process` that `matches`."""
    while process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if matches(child):
                    return child
    pytest.fail(process.communicate()[0])


def is_hog(process):
    return process.cmdline()[1:2] == ["-IS"] and process.memory_info().rss > 40 * MIB


def is_gone(process):
    for _ in range(100):
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
                continue
        return True
    return False


def test_jobs_that_need_four_times_the_budget_finish_and_then_stay_within_it(hungry):
    project = hungry(*[(200, 0.4)] * 8)
    env = {"KERNSHARD_JOBS": "8", "KERNSHARD_MEMORY": "460M"}
    assert len(project.wheel(env).jobs) == 8
    for source in project.root.glob("*.cpp"):
        project.append(source.name, "// edited\n")
    report = project.wheel(env)
    assert report.peak_bytes <= 460 * MIB
    assert (most_at_once(report.jobs), report.abandoned) == (2, [])
    assert all(200 * MIB < job.peak_bytes < 220 * MIB for job in report.jobs)


def test_past_the_budget_the_youngest_is_stopped_and_run_again(hungry):
    report = hungry((700, 2), (700, 2)).wheel({"KERNSHARD_JOBS": "2", "KERNSHARD_MEMORY": "1100M"})
    assert [job.outcome for job in report.abandoned] == ["stopped"]
    assert [job.outcome for job in report.jobs] == ["done", "done"]
    assert report.jobs[1].source == report.abandoned[0].source
    assert most_at_once(report.jobs) == 1


def test_a_job_larger_than_the_budget_runs_alone(hungry):
    report = hungry((150, 0.3), (150, 0.3)).wheel({"KERNSHARD_MEMORY": "100M"})
    assert (len(report.jobs), most_at_once(report.jobs), report.abandoned) == (2, 1, [])
    assert report.jobs[1].queued < report.jobs[0].end


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_no_kind_of_command_exceeds_the_job_count(hungry, generator):
    project = hungry(*[(0, 0.5)] * 4)
    step = 'COMMAND cd . && mkdir "slot$$$$" && ls | grep -c slot && sleep 0.3 && rmdir "slot$$$$"'
    for index in range(5):
        project.append("CMakeLists.txt", f"add_custom_target(step{index} ALL {step})\n")
    report = project.wheel({"KERNSHARD_JOBS": "3", "CMAKE_GENERATOR": generator})
    assert most_at_once(report.runs) <= 3
    assert max(map(int, re.findall(r"^\d+$", project.output, re.M))) <= 3
    assert "libhungry.so" in [step.source.rpartition("/")[2] for step in report.steps]


def test_the_projects_own_rule_launcher_still_runs(hungry):
    project = hungry((0, 0))
    (project.root / "log").write_text('#!/bin/sh\necho "through the launcher"\nexec "$@"\n')
    (project.root / "log").chmod(0o755)
    launcher = "set_property(TARGET hungry PROPERTY RULE_LAUNCH_COMPILE ${CMAKE_SOURCE_DIR}/log)"
    project.append("CMakeLists.txt", launcher)
    assert [job.source for job in project.wheel().jobs] == ["job0.cpp"]
    assert "through the launcher" in project.output


def test_a_compile_error_is_not_retried_and_its_text_is_untouched(hungry):
    project = hungry((0, 0))
    project.append("job0.cpp", "#error Killed: out of memory, déjà vu\n")
    alone = run("c++", "-c", project.root / "job0.cpp", "-o", os.devnull, fails=True)
    report = project.wheel(fails=True)
    assert project.output.count(alone) == 1
    assert (report.status, report.abandoned) == ("failed", [])
    assert [job.outcome for job in report.jobs] == ["failed"]
    assert "job0.cpp failed" in kernshard("report", project.root)


@pytest.mark.parametrize(("tool_arguments", "compiled"), [("", 1), ("-k0", 6)])
def test_a_failure_ends_the_build_without_running_the_queue(hungry, tool_arguments, compiled):
    project = hungry(*[(0, 0)] * 6)
    for index in range(6):
        project.append(f"job{index}.cpp", "#error wrong\n")
    env = {"KERNSHARD_JOBS": "1", "SKBUILD_BUILD_TOOL_ARGS": tool_arguments}
    assert len(project.wheel(env, fails=True).jobs) == project.output.count("FAILED") == compiled


@pytest.fixture
def one_shard(package):
    project = package("pruned")
    project.edit("pyproject.toml", 'tiers = ["100a"]', "shard-size = 2")
    project.edit("src/module.cpp", "HAS_TIER(100a)", "HAS_TIER(90)")
    # Enough work for every tool to be caught in the act.
    body = (
        "float v = *p;\n#pragma unroll\nfor (int i = 0; i < 20; ++i) v = sinf(v) + p[i];\n*p = v;"
    )
    project.edit("src/blackwell.cuh", "kernel() {}", f"kernel(float* p = 0) {{\n{body}\n}}")
    return project


@pytest.mark.cuda
@pytest.mark.skipif(usable_cores() < 2, reason="needs a second core")
@pytest.mark.parametrize(("memory", "expected"), [("8G", 2), ("1G", 1)])
def test_an_idle_core_helps_a_shard_if_there_is_memory_for_that(one_shard, memory, expected):
    env = {"KERNSHARD_ARCHS": "80;86;89;90", "KERNSHARD_JOBS": "2", "KERNSHARD_MEMORY": memory}
    process = one_shard.backend(env)
    most = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = psutil.Process(process.pid).children(recursive=True)
            tools = [child for child in family if child.name() == "cicc"]
            most = max(most, sum(tool.status() != psutil.STATUS_ZOMBIE for tool in tools))
        time.sleep(0.02)
    output = process.communicate()[0]
    assert (process.returncode, most) == (0, expected), output
    assert "jobserver" not in output.lower()


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("tool", "threads"), [("cicc", 1), ("cicc", 4), ("ptxas", 1), ("cc1plus", 1)]
)
def test_a_killed_compiler_costs_one_retry(one_shard, tool, threads):
    project = one_shard
    env = {"KERNSHARD_ARCHS": "80;90", "CUDAFLAGS": f"--threads {threads}", "KERNSHARD_JOBS": "2"}
    process = project.backend(env)

    def is_tool(child):
        # cc1plus also preprocesses, but so briefly that it may end before the signal comes.
        if child.name() != tool or (tool == "cc1plus" and "cudafe1" not in str(child.cmdline())):
            return False
        return any("_0.cu" in " ".join(p.cmdline()) for p in child.parents())

    wait_for(process, is_tool).kill()
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert not re.search("Killed|signal 9|warning", output)
    report = project.report()
    assert [job.outcome for job in report.abandoned] == ["killed"]
    [shard] = [job for job in report.jobs if job.shard]
    assert (shard.family, shard.cores) == ("blackwell", min(threads, 2))
    assert set(shard.image_bytes) == {"sm_80", "sm_90", "compute_80", "compute_90"}


@pytest.mark.parametrize(
    ("number", "whole_group"),
    [
        (signal.SIGINT, True),
        (signal.SIGTERM, False),
        (signal.SIGKILL, False),
        (signal.SIGKILL, True),
    ],
)
def test_a_signal_leaves_no_compiler_running_and_the_next_build_is_right(
    hungry, number, whole_group
):
    project = hungry((50, 60), (50, 60), (50, 60))
    env = {"SKBUILD_BUILD_DIR": str(project.build_dir), "KERNSHARD_JOBS": "2"}
    # A shell's background job hands on an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = project.backend(env, start_new_session=True, preexec_fn=heed)
    wait_for(process, is_hog)
    family = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if whole_group else os.kill)(process.pid, number)
    output = process.communicate()[0]
    assert all(map(is_gone, family))
    if number != signal.SIGKILL:
        assert "Traceback" not in output
        assert project.report().status == "interrupted"

    for index in range(3):
        project.edit(f"job{index}.cpp", "// 50 60", "// 0 0")
    assert len(project.wheel(env).jobs) == 3
    program = "import ctypes; print(ctypes.CDLL('./libhungry.so')._Z2f2v())"
    assert run(sys.executable, "-c", program, cwd=project.unpacked()) == "2\n"


def test_two_builds_do_not_count_the_same_free_memory(hungry):
    """Each is told that its one job needs 60% of what is free, though it takes next to nothing."""
    projects = [hungry((0, 0), folder=name) for name in ("one", "two")]
    need = int(0.6 * psutil.virtual_memory().available)
    for project in projects:
        project.wheel()
        history = project.workspace().history_file
        history.write_text(f'{{"hungry:job0.cpp": [1.0, {need}]}}')
        project.edit("job0.cpp", "// 0 0", "// 50 3")
    first = projects[0].backend()
    hog = wait_for(first, is_hog)
    second = projects[1].backend()
    wait_for(second, is_hog)
    assert not hog.is_running() or not is_hog(hog)
    assert (first.wait(), second.wait()) == (0, 0)


def test_progress_shows_on_the_terminal_even_under_pip(package):
    project = package("plain_cxx")
    slow = project.root / "slow"
    slow.write_text('#!/bin/sh\ncase "$*" in *scale_*_0.cpp) sleep 11;; esac\nexec "$@"\n')
    slow.chmod(0o755)
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "."]
    program = f"import pty; pty.spawn({pip!r})"
    env = {"CMAKE_CXX_COMPILER_LAUNCHER": str(slow), "KERNSHARD_JOBS": "2"}
    output = run(sys.executable, "-c", program, cwd=project.root, env=env)
    assert re.search(r"kernshard: 3 of 4 shards done, 1 running in .*, about .* left", output)
