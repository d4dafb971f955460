"""The gate and the report under plain CMake."""

import signal
import subprocess

import psutil
import pytest
from faults import gates_of, wait_until
from support import kernshard


def overlap(jobs):
    return max(sum(other.start <= job.start < other.end for other in jobs) for job in jobs)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_plain_build_keeps_to_its_memory_and_has_its_report_when_it_returns(package, generator):
    project = package("existing")
    project.configure(generator=generator)
    project.build("-j6", env={"KERNSHARD_MEMORY": "1M"})
    report = project.report()
    assert (report.status, report.job_limit, report.memory_budget) == ("succeeded", 6, 2**20)
    assert (len(report.jobs), len(report.steps), overlap(report.spans)) == (6, 2, 1)
    assert "values" in kernshard("report", project.root)

    project.append("src/main.cpp", "broken")
    project.build(fails=True)
    assert [(j.source, j.outcome) for j in project.report().jobs] == [("src/main.cpp", "failed")]
    psutil.wait_procs(gates_of(project), timeout=10)
    assert not gates_of(project)


def test_ctrl_c_ends_the_compilers_and_the_gate(package):
    project = package("existing")
    script = project.root / "slow"
    script.write_text(f"#!/bin/sh\necho $$ >> '{project.root}/started'\nexec sleep 60\n")
    script.chmod(0o755)
    project.append(
        "CMakeLists.txt", f"set_property(TARGET core PROPERTY CXX_COMPILER_LAUNCHER {script})\n"
    )
    project.configure()
    with subprocess.Popen(["ninja", "-j1", "core"], cwd=project.build_dir) as ninja:
        started = project.root / "started"
        wait_until(lambda: started.exists() and started.read_text())
        processes = [psutil.Process(int(started.read_text())), *gates_of(project)]
        ninja.send_signal(signal.SIGINT)
    assert len(processes) == 2
    _, left = psutil.wait_procs(processes, timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
    assert project.report().status == "interrupted"


def test_a_cache_folder_that_cannot_be_made_stops_no_build(package):
    project = package("existing")
    env = {"KERNSHARD_CACHE_DIR": str(project.root / "CMakeLists.txt/cache")}
    project.configure(env=env)
    assert len(project.compiled(env=env)) == 6


def test_find_package_alone_gives_the_report_unless_the_gate_is_off(package):
    project = package("existing")
    (project.root / "kernshard.toml").unlink()
    project.edit("CMakeLists.txt", "kernshard_add_shards(core)", "")
    project.configure("-DKERNSHARD_GATE=OFF")
    project.build()
    assert "there is no report" in kernshard("report", project.root, fails=True)
    project.configure("-DKERNSHARD_GATE=ON")
    project.build()
    assert len(project.report().jobs) == 7


def test_a_bad_setting_stops_the_build_with_its_name(package):
    project = package("existing")
    project.configure()
    assert "KERNSHARD_MEMORY" in project.build(env={"KERNSHARD_MEMORY": "lots"}, fails=True)
