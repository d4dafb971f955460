"""Builds through ccache, sccache and sccache-dist."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest
from faults import wait_until
from support import ROOT, kernshard, run

from kernshard.adapters.backend.invocation import read_invocation
from kernshard.cli.verify.machine_code import Cuobjdump


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def through(cache, tmp_path):
    if not shutil.which(cache):
        pytest.skip(f"needs {cache} on PATH")
    (tmp_path / "client.toml").touch()
    return {
        "CMAKE_CUDA_COMPILER_LAUNCHER": cache,
        "KERNSHARD_ARCHS": "80;90",
        "SKBUILD_BUILD_TARGETS": "app",
        "CCACHE_DIR": str(tmp_path / "ccache"),
        "CCACHE_HARDLINK": "1",
        "SCCACHE_DIR": str(tmp_path / "sccache"),
        "SCCACHE_CONF": str(tmp_path / "client.toml"),
        "SCCACHE_SERVER_PORT": str(free_port()),
    }


@pytest.fixture
def stack():
    with ExitStack() as cleanups:
        yield cleanups


def stop_sccache(env):
    subprocess.run(["sccache", "--stop-server"], env=os.environ | env, capture_output=True)


def machine_code(project):
    return Cuobjdump.find(None).instructions(project.unpacked() / "images/app")


@pytest.mark.cuda
@pytest.mark.parametrize("cache", ["ccache", "sccache"])
def test_every_shard_hits_in_a_fresh_checkout_and_no_edit_is_missed(
    package, tmp_path, stack, cache
):
    env = through(cache, tmp_path) | {"KERNSHARD_JOBS": "2"}
    if cache == "sccache":
        stack.callback(stop_sccache, env)
    projects = package("images", "first"), package("images", "a/deeper one")
    hits = []
    for project in projects:
        project.append("CMakeLists.txt", "target_include_directories(kernels PRIVATE src/more)\n")
        (project.root / "src/more").mkdir()
        (project.root / "src/more/extra.h").write_text("#define EXTRA 0\n")
        project.edit(
            "src/report.cuh", '#include "result.h"', '#include "result.h"\n#include "extra.h"'
        )
        hits.append([job.cached for job in project.wheel(env).jobs if job.shard])
    assert hits == [[False, False], [True, True]]
    assert "6 from a cache" in kernshard("report", project.root)
    assert machine_code(projects[0]) == machine_code(projects[1])

    # `nvcc -E` would not show this edit, and only the depfile names its header.
    host_only = '#ifndef __CUDA_ARCH__\n#error "the edit was seen"\n#endif\n'
    project.append("src/more/extra.h", host_only)
    project.wheel(env, fails=True)
    assert "the edit was seen" in project.output


@pytest.mark.cuda
def test_shards_compile_on_a_cluster_and_give_the_same_machine_code(package, tmp_path, stack):
    env = through("sccache", tmp_path)
    if not (shutil.which("sccache-dist") and shutil.which("bwrap") and os.geteuid() == 0):
        pytest.skip("a build server needs sccache-dist, bubblewrap and root")
    ports = {"10600": str(free_port()), "10501": str(free_port())}
    for name in ("scheduler", "server", "client"):
        text = (ROOT / f"docs/examples/sccache-{name}.toml").read_text()
        for old, new in (
            ports | {"/var/cache": str(tmp_path), "/usr/bin/bwrap": shutil.which("bwrap")}
        ).items():
            text = text.replace(old, new)
        (tmp_path / f"{name}.toml").write_text(text)
    with (tmp_path / "client.toml").open("r+") as file:
        text = file.read().replace("[dist]", f'[dist]\ncache_dir = "{tmp_path}/toolchains"')
        file.seek(0)
        file.write(text)
    for role, port in zip(("scheduler", "server"), ports.values(), strict=True):
        command = ["sccache-dist", role, "--config", tmp_path / f"{role}.toml"]
        process = stack.enter_context(
            subprocess.Popen(command, env=os.environ | {"SCCACHE_NO_DAEMON": "1"})
        )
        stack.callback(process.kill)
        assert wait_until(partial(is_listening, int(port)))
    stack.callback(stop_sccache, env)

    def status():
        found = json.loads(run("sccache", "--dist-status", env=env)).get("SchedulerStatus")
        return found and found[1]["num_servers"] and found[1]

    cluster = wait_until(status)
    remote, local = package("images", "remote"), package("images", "local")
    report = remote.wheel(env | {"KERNSHARD_MEMORY": "600M"})
    assert report.job_limit == cluster["num_cpus"]
    shards = [job for job in report.jobs if job.shard]
    assert all(job.remote for job in shards), report.notes
    assert len(shards) == 1 or max(job.start for job in shards) < min(job.end for job in shards)
    local.wheel({key: value for key, value in env.items() if key.startswith(("KERN", "SKBUILD"))})
    assert machine_code(remote) == machine_code(local) != {}


def test_headers_beside_the_project_are_not_compiled_twice_under_a_cache(package, tmp_path):
    project = package("quick")
    (tmp_path / "beside.h").touch()
    project.append("main.cpp", "#include <beside.h>\n")
    project.append("CMakeLists.txt", "target_include_directories(app PRIVATE ..)\n")
    env = through("ccache", tmp_path) | {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache"}
    env["SKBUILD_BUILD_DIR"] = str(project.build_dir)
    assert "main" in project.rebuilt(env)
    assert project.wheel(env).jobs == []


def test_sccache_starts_with_the_variables_that_the_project_gives_its_build(package, tmp_path):
    project = package("quick")
    project.append("pyproject.toml", '[tool.scikit-build.env]\nCORES = "37"\n')
    sccache = tmp_path / "sccache"
    sccache.write_text("""#!/bin/sh\necho '{"SchedulerStatus": ["", {"num_cpus":'$CORES'}]}'\n""")
    sccache.chmod(0o755)
    env = {"CMAKE_CXX_COMPILER_LAUNCHER": str(sccache)}
    assert read_invocation(project.root, {}, env, "wheel").spec.settings.jobs == 37
