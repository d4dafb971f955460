"""After a fault there is a clear error or a recovery, and the next build is right."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from faults import Editor, contents, is_gone, kill_after, mount_namespace, unable_to_end, wait_until
from support import kernshard, run

from kernshard.driver.toolchain.wheels import assemble_toolkit
from kernshard.gate.ledger import Entry, Ledger

UNEDITED = "101 102 200\n"


@pytest.fixture
def project(package):
    return package("quick", "my projéct")


@pytest.fixture
def mounts(project):
    with mount_namespace() as namespace:
        namespace.host(project)
        yield namespace


def app(project, env=None):
    project.wheel(env, report=False)
    return run(project.unpacked() / "app")


def stall_the_custom_command(project):
    """While the file `stall` exists, it writes a wrong header and its process id, and waits."""
    project.work.mkdir()
    (project.root / "make.sh").write_text(
        f"if [ -f '{project.work}/stall' ]; then\n"
        f"  echo '#define MADE 0' > $2; echo $$ > '{project.work}/pid'; exec sleep 60\n"
        'fi\ncat "$1" > "$2"\n'
    )

    def stalled():
        pid = project.work / "pid"
        wait_until(lambda: pid.exists() and pid.read_text())
        (project.work / "stall").unlink()
        return psutil.Process(int(pid.read_text()))

    return stalled


def test_a_backends_build_that_is_killed_at_any_moment_leaves_the_next_one_right(project):
    editor = Editor(project, seed=0)
    for victim in ("all", "cmake"):
        editor.edit(backdated=True)
        with unable_to_end(project):
            before = contents(project.root)
            process = project.backend()
            kill_after(process, project, victim, editor.chance.randrange(1, 12))
        assert "Traceback" not in process.communicate()[0]
        assert process.returncode
        assert app(project) == editor.expected
        assert contents(project.root) == before


def test_a_plain_build_that_is_killed_at_any_moment_leaves_the_next_one_right(project):
    editor = Editor(project, seed=1)
    project.configure()
    for victim in ("gate", "all"):
        editor.edit()
        with unable_to_end(project):
            command = ["cmake", "--build", project.build_dir]
            process = subprocess.Popen(command, stdout=subprocess.PIPE)
            kill_after(process, project, victim, lines=1)
        process.communicate()
        assert process.returncode
        project.build()
        assert run(project.built("app")) == editor.expected


@pytest.mark.parametrize("victim", ["make", "gate"])
def test_make_recovers_from_a_kill_in_the_middle_of_a_compile(project, tmp_path, victim):
    stall, pid, launcher = (tmp_path / name for name in ("stall", "pid", "launcher"))
    half = 'while [ "$1" != -o ]; do shift; done; echo half > "$2";' if victim == "make" else ""
    launcher.write_text(
        f'#!/bin/sh\n[ -f {stall} ] || exec "$@"\n{half} echo $$ > {pid}; exec sleep 60\n'
    )
    launcher.chmod(0o755)
    project.configure(f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}", generator="Unix Makefiles")
    stall.touch()
    with subprocess.Popen(
        ["make"], cwd=project.build_dir, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        wait_until(lambda: pid.exists() and pid.read_text())
        [gate] = [
            found
            for found in psutil.process_iter(["cmdline"])
            if {"_gate", str(project.build_dir)} <= set(found.info["cmdline"] or ())
        ]
        os.killpg(process.pid, signal.SIGKILL) if victim == "make" else gate.kill()
        errors = process.communicate()[1]
    assert is_gone(gate)
    assert victim == "make" or "error: the build's gate has ended; run the build again" in errors
    stall.unlink()
    project.build()
    assert run(project.built("app")) == UNEDITED


def test_what_outlives_a_killed_backend_is_ended_and_its_output_is_not_trusted(project):
    stalled = stall_the_custom_command(project)
    assert app(project) == UNEDITED
    (project.work / "stall").touch()
    with project.backend() as process:
        command = stalled()
        process.kill()
    assert app(project) == UNEDITED
    assert is_gone(command)


@pytest.mark.network
def test_killing_pip_ends_an_isolated_build(project, wheelhouse):
    stalled = stall_the_custom_command(project)
    (project.work / "stall").touch()
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-f", wheelhouse, "."]
    env = os.environ | {"TMPDIR": str(project.work)}
    with subprocess.Popen(pip, cwd=project.root, env=env) as process:
        command = stalled()
        process.kill()
    assert is_gone(command)


@pytest.mark.parametrize("hindrance", ["busy machine", "SIGTERM ignored"])
def test_a_build_ends_with_the_process_that_asked_for_it(project, hindrance):
    stalled = stall_the_custom_command(project)
    (project.work / "stall").touch()
    trap = "trap '' TERM;" if hindrance == "SIGTERM ignored" else ""
    project.prefix = ["sh", "-c", f'{trap} "$@"; exit', "frontend"]
    with project.backend() as frontend:
        command = stalled()
        [backend] = psutil.Process(frontend.pid).children()
        if hindrance == "busy machine":  # its main thread runs only when the others rest
            for thread in backend.threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, {min(os.sched_getaffinity(0))})
            os.sched_setscheduler(backend.pid, os.SCHED_IDLE, os.sched_param(0))
        frontend.kill()
    time.sleep(0.4)  # for the gate to notice
    with suppress(OSError):
        os.sched_setscheduler(backend.pid, os.SCHED_OTHER, os.sched_param(0))
    assert is_gone(command)


def test_any_kept_file_may_be_cut_short(project):
    chance = random.Random(0)
    project.wheel()
    for file in filter(Path.is_file, Path(os.environ["KERNSHARD_CACHE_DIR"]).rglob("*")):
        os.truncate(file, chance.randrange(file.stat().st_size - 1))
    assert "is not a whole report" in kernshard("report", project.root, fails=True)
    assert app(project) == UNEDITED
    assert [job.cached for job in project.report().jobs] == [False] * 3
    assert project.rebuilt() == set()


def test_few_descriptors_slow_a_build_and_do_not_stop_it(project):
    project.edit("pyproject.toml", "[1, 2]", str(list(range(40))))
    project.prefix = ["prlimit", "--nofile=40"]
    assert len(app(project).split()) == 41


@pytest.mark.parametrize("lost", ["Scheduler.admit", "Connection._record"])
def test_a_fault_in_the_gate_fails_the_build_and_does_not_hang_it(project, lost):
    program = (
        "import kernshard.build as b; from kernshard.gate.connection import *\n"
        f"{lost} = None; b.build_wheel({str(project.work)!r})"
    )
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120)
    assert done.returncode
    assert "error: the build's gate has ended" in done.stdout


def test_a_build_that_is_suspended_in_its_turn_holds_up_no_other(tmp_path):
    with closing(Ledger(tmp_path)) as first, first.turn(), closing(Ledger(tmp_path)) as second:
        first.write(Entry(promised=7))
        with second.turn():
            assert [entry.promised for entry in second.others()] == [7]


def test_a_plain_build_does_without_a_cut_plan_but_never_guesses_its_targets(project):
    project.configure()
    os.truncate(project.built("plan.json"), 40)
    project.build()
    assert run(project.built("app")) == UNEDITED
    record = project.built("kernels.environment.json")
    os.truncate(record, 1)
    assert f"error: {record}: " in project.configure(fails=True)


@pytest.mark.cuda
def test_a_toolkit_whose_copy_was_cut_short_is_completed(tmp_path):
    nvcc = assemble_toolkit(tmp_path)
    if nvcc is None:
        pytest.skip("needs NVIDIA's wheels")
    os.truncate(nvcc, 1000)
    shutil.rmtree(nvcc.parents[1] / "include")
    (nvcc.parents[1] / "lib64").unlink()
    run(assemble_toolkit(tmp_path), "-E", "-x=cu", os.devnull, "-o", os.devnull)
    assert (nvcc.parents[1] / "lib64/libcudart.so").exists()
    shutil.rmtree(tmp_path / "toolkits")


def test_a_full_disk_is_named(project, mounts, tmp_path):
    editor, disk = Editor(project, seed=2), tmp_path / "disk"
    mounts.add_disk(disk)
    env = {"KERNSHARD_CACHE_DIR": str(disk)}
    for free in (editor.chance.randrange(4, 48) * 4096, 0):  # while configuring; at once
        editor.edit(backdated=True)
        before = contents(project.root)
        with mounts.filled(disk, but=free):
            project.wheel(env, fails=True, report=False)
        *_, message = project.output.split("error: ")
        assert message.startswith(str(disk))
        assert "Make room on that disk" in message
        assert app(project, env) == editor.expected
        assert contents(project.root) == before


def test_nothing_is_stored_from_a_disk_that_is_nearly_full(project, mounts, tmp_path):
    mounts.add_disk(tmp_path / "disk")
    env = {"SKBUILD_BUILD_DIR": str(tmp_path / "disk/build")}
    assert app(project, env) == UNEDITED
    assert len(project.rebuilt()) == 3


def test_a_read_only_project_and_home_stop_no_build(project, mounts, tmp_path, monkeypatch):
    monkeypatch.delenv("KERNSHARD_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    home = tmp_path / "home"
    (home / ".cache/kernshard/projects").mkdir(parents=True)
    mounts.make_read_only(home)
    mounts.make_read_only(project.root)
    env = {"HOME": str(home), "TMPDIR": str(tmp_path)}
    assert app(project, env | {"KERNSHARD_REPORT_DIR": "report"}) == UNEDITED
    assert f"warning: no report: {project.root}/report: Read-only file system" in project.output
    assert list(tmp_path.glob("kernshard-cache-0/store/*/*"))

    project.wheel({"KERNSHARD_CACHE_DIR": str(home)}, fails=True, report=False)
    assert project.output.startswith(f"error: cache-dir: files cannot be written and run in {home}")


def test_a_user_with_no_home_can_build(project, mounts, tmp_path, monkeypatch):
    for name in ("KERNSHARD_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, text in (("passwd", ""), ("nsswitch.conf", "passwd: files\n")):
        (tmp_path / name).write_text(text)
        mounts.run("mount", "--bind", tmp_path / name, f"/etc/{name}")
    before = contents(project.root)
    assert app(project, {"TMPDIR": str(tmp_path)}) == UNEDITED
    assert f"report: {tmp_path}/kernshard-cache-0/" in project.output
    assert contents(project.root) == before
    command = [*project.prefix, sys.executable, "-m", "kernshard", "report"]
    assert "main.cpp" in run(*command, env={"TMPDIR": str(tmp_path)})


def test_a_build_that_cannot_reach_the_others_goes_on_alone(tmp_path):
    with closing(Ledger(tmp_path / "missing")) as ledger:
        ledger.write(Entry(promised=1))
        assert ledger.others() == []


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('exec c++ -U__GNUC__ -D__GNUC__=99 "$@"', "unsupported GNU version! gcc versions later"),
        ("echo 'gcc: not found' >&2; exit 127", "gcc: not found"),
    ],
)
def test_a_host_compiler_that_nvcc_cannot_use_is_named(project, tmp_path, body, cause):
    compiler = tmp_path / "g++"
    compiler.write_text(f"#!/bin/sh\n{body}\n")
    compiler.chmod(0o755)
    project.edit("CMakeLists.txt", "LANGUAGES CXX", "LANGUAGES CUDA CXX")
    project.wheel({"CUDAHOSTCXX": str(compiler)}, fails=True)
    message, way_out = project.output.splitlines()[-2:]
    assert f"nvcc cannot use the host compiler {compiler}: {cause}" in message
    assert "as in CUDAHOSTCXX=g++" in way_out


def test_a_missing_compiler_is_named_and_not_remembered(project):
    project.wheel({"CXX": "/no/such/g++"}, fails=True)
    assert "/no/such/g++" in project.output
    assert app(project) == UNEDITED


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"CMAKE_EXECUTABLE": "/no/such/cmake"}, "scikit-build-core: Could not find CMake"),
        ({"CMAKE_ARGS": "-DA='"}, "CMAKE_ARGS: No closing quotation"),
        ({"SKBUILD_CMAKE_DEFINE": "A"}, "scikit-build-core's settings: "),
    ],
)
def test_what_scikit_build_core_cannot_use_is_an_error(project, env, message):
    project.wheel(env, fails=True, report=False)
    assert f"error: {message}" in project.output
