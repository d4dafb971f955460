"""A build is sized by its container and its flags, not by the host's cores."""

import json

from faults import mount_namespace

from kernshard.core.files import write_if_changed
from kernshard.core.units import MIB


def test_jobs_follow_the_containers_memory_and_not_the_cores(package, tmp_path):
    """There is room for one first guess, of 512 MiB, until a job has been measured."""
    project, groups = package("quick"), tmp_path / "groups"
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (groups / name).parent.mkdir(exist_ok=True)
        (groups / name).write_text(str(800 * MIB))
    with mount_namespace() as mounts:
        mounts.run("mount", "--bind", groups, "/sys/fs/cgroup")
        mounts.host(project)
        report = project.wheel({"KERNSHARD_JOBS": "64"})
    assert (report.job_limit, report.memory_budget) == (64, 760 * MIB)
    first, second = (job for job in report.jobs if job.shard)
    assert second.queued < first.end <= second.start


def test_each_of_nvccs_threads_counts_as_a_core_and_for_memory(package):
    """Two jobs of four threads fit the cores, and not the memory. A script stands in for nvcc."""
    project = package("hungry")
    nvcc = project.root / "nvcc"
    nvcc.write_text('#!/bin/sh\nshift 3\nsleep 0.2\nexec "$@"\n')
    nvcc.chmod(0o755)
    launcher = f"{nvcc} -forward-unknown-to-host-compiler --threads 4"
    project.edit(
        "CMakeLists.txt", '"${Python_EXECUTABLE}" -IS "${CMAKE_SOURCE_DIR}/hog.py"', launcher
    )
    gencodes = " ".join(f"-Dcode=sm_{number}" for number in (75, 80, 86, 89, 90))
    for name in ("a", "b"):
        (project.root / f"{name}.cpp").touch()
    measured = {f"hungry:{name}.cpp": [1.0, 100 * MIB] for name in ("a", "b")}
    write_if_changed(project.workspace().history_file, json.dumps(measured))

    env = {"KERNSHARD_JOBS": "8", "KERNSHARD_MEMORY": "600M", "CXXFLAGS": gencodes}
    first, second = project.wheel(env).jobs
    assert first.cores == second.cores == 4
    assert second.queued < first.end <= second.start
