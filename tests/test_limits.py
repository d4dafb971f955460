"""A build is sized by its container and its flags, not by the host's cores."""

from faults import mount_namespace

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
    first, second, *_ = (tool for job in report.jobs for tool in job.tools if tool.name == "host")
    first, second = sorted((first, second), key=lambda tool: tool.start)
    assert second.queued < first.end <= second.start


def test_each_of_nvccs_threads_counts_as_a_core_and_for_memory(package):
    """Two jobs of four threads fit the cores, and not the memory. A script stands in for nvcc."""
    project = package("hungry")
    nvcc = project.root / "nvcc"
    nvcc.write_text('#!/bin/sh\nshift 7\nsleep 0.2\nexec "$@"\n')
    nvcc.chmod(0o755)
    gencodes = " ".join(f"-arch=sm_{number}" for number in (75, 80, 86, 89, 90))
    launcher = f"{nvcc} {gencodes} --threads 4"
    project.edit(
        "CMakeLists.txt", '"${Python_EXECUTABLE}" -IS "${CMAKE_SOURCE_DIR}/hog.py"', launcher
    )
    for name in ("a", "b"):
        (project.root / f"{name}.cpp").touch()

    env = {"KERNSHARD_JOBS": "8", "KERNSHARD_MEMORY": "3G"}
    first, second = project.wheel(env).jobs
    assert first.cores == second.cores == 4
    assert second.queued < first.end <= second.start
