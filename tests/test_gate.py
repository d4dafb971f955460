"""The gate around real builds."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest
from faults import is_gone
from support import kernshard, run

from kernshard.core.files import write_if_changed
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


def test_jobs_that_need_four_times_the_budget_finish_and_then_stay_within_it(hungry):
    project = hungry(*[(200, 0.4)] * 8)
    env = {"KERNSHARD_JOBS": "8", "KERNSHARD_MEMORY": "460M"}
    assert len(project.wheel(env).jobs) == 8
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
@pytest.mark.parametrize(("memory", "expected"), [("8G", 2), ("100M", 1)])
def test_a_shards_steps_run_side_by_side_if_there_is_memory_for_that(one_shard, memory, expected):
    env = {"KERNSHARD_ARCHS": "80;90", "KERNSHARD_JOBS": "2", "KERNSHARD_MEMORY": memory}
    [shard] = (job for job in one_shard.wheel(env).jobs if job.shard)
    assert most_at_once([step for step in shard.tools if step.name == "cicc"]) == expected


def wait_for_tool(process, name):
    def is_tool(child):
        # cc1plus also preprocesses, but so briefly that it may end before the signal comes.
        words = " ".join(child.cmdline())
        return child.name() == name and ".o.steps/" in words and " -E " not in words

    return wait_for(process, is_tool)


@pytest.mark.cuda
def test_a_killed_tool_costs_its_own_step_and_a_killed_build_those_that_had_not_ended(one_shard):
    project, env = one_shard, {"KERNSHARD_ARCHS": "80;90", "KERNSHARD_JOBS": "1"}
    process = project.backend(env)
    wait_for_tool(process, "cicc").kill()
    wait_for_tool(process, "ptxas").kill()
    wait_for_tool(process, "cc1plus").suspend()
    process.terminate()
    assert not re.search("Killed|signal 9|SIGKILL|warning", process.communicate()[0])
    report = project.report()
    lost = [(job.outcome, job.tools[0].name) for job in report.abandoned]
    assert lost == [("killed", "cicc"), ("killed", "ptxas")]
    [shard] = (job for job in report.jobs if job.shard)
    assert [tool.name for tool in shard.tools].count("cicc") == 2

    process = project.backend(env)
    wait_for_tool(process, "cc1plus").kill()
    output = process.communicate()[0]
    assert process.returncode == 0, output
    report = project.report()
    assert [job.tools[0].name for job in report.abandoned] == ["host"]
    [shard] = (job for job in report.jobs if job.shard)
    assert [tool.name for tool in shard.tools if tool.name != "preprocess"] == ["host"]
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
    projects = [hungry((50, 2), folder=name) for name in ("one", "two")]
    need = int(0.6 * psutil.virtual_memory().available)
    for project in projects:
        history = {"bytes": {"hungry:job0.cpp whole ": need}}
        write_if_changed(project.workspace().history_file, json.dumps(history))
    first = projects[0].backend()
    hog = wait_for(first, is_hog)
    second = projects[1].backend()
    wait_for(second, is_hog)
    assert not hog.is_running() or not is_hog(hog)
    assert (first.wait(), second.wait()) == (0, 0)


def test_progress_shows_on_the_terminal_even_under_pip(package):
    project = package("plain_cxx")
    slow = project.root / "slow"
    seen = project.root / "seen"
    wait = f"until [ -e '{seen}' ]; do sleep 0.05; done"
    slow.write_text(f'#!/bin/sh\ncase "$*" in *scale_*_0.cpp) {wait};; esac\nexec "$@"\n')
    slow.chmod(0o755)
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "."]
    env = {"CMAKE_CXX_COMPILER_LAUNCHER": str(slow), "KERNSHARD_JOBS": "2"}
    terminal, its_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    command = ["setsid", "--ctty", *pip]
    with subprocess.Popen(command, cwd=project.root, env=os.environ | env, **streams) as process:
        os.close(its_end)
        with os.fdopen(terminal, errors="replace") as screen:
            line = next(line for line in screen if "kernshard: " in line)
            seen.touch()
            assert process.wait() == 0
    assert re.search(r"kernshard: [0-3] of 4 shards done, [12] running in .*left", line)
