"""Later builds take from the store all that they can."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from faults import unable_to_end, wait_until
from support import built_images, kernshard, run

from kernshard.core.records import read_report


def app(project, *arguments, **options):
    return run(project.unpacked() / "plain_cxx/app", *arguments, **options)


def ran(report):
    """The steps of the shards, but for the preprocessor."""
    tools = (tool for job in report.jobs if job.shard for tool in job.tools)
    return sorted(f"{t.name} {t.arch}".strip() for t in tools if t.name != "preprocess")


@pytest.mark.network
def test_no_frontend_and_no_path_makes_an_isolated_build_compile_again(
    package, wheelhouse, tmp_path
):
    def checkout(folder):
        project = package("quick", folder)
        project.edit("pyproject.toml", '["kernshard"]', '["kernshard", "nanobind"]')
        # A header of the build's own environment takes part, and knows its path.
        project.append(
            "CMakeLists.txt",
            "execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --include_dir\n"
            "  OUTPUT_VARIABLE folder\n"
            "  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)\n"
            'file(WRITE ${folder}/here.h "[[gnu::used]] static char here[] = __FILE__;")\n'
            "target_include_directories(kernels PUBLIC ${folder})\n",
        )
        project.append("value.h", "#include <here.h>\n")
        return project

    out, reports = tmp_path / "dist", tmp_path / "report"
    env = dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), str(wheelhouse))
    env |= {"UV_NATIVE_TLS": "1", "KERNSHARD_REPORT_DIR": str(reports)}
    compiled = []
    for number, command in enumerate(
        [
            ["uv", "build", "--wheel", "--python", sys.executable, "-o", out],
            ["pip", "wheel", "--no-deps", "-w", out],
            ["build", "--installer", "uv", "-o", out],  # by way of the sdist
            [
                "uv",
                "pip",
                "install",
                "--python",
                sys.executable,
                "--target",
                tmp_path / "site",
                "-e",
            ],
        ]
    ):
        run(sys.executable, "-m", *command, checkout(f"{number}/checkout").root, env=env)
        compiled.append([job.cached for job in read_report(reports / "report.json").jobs])
        shutil.rmtree(reports)
    assert compiled == [[False] * 3, *[[True] * 3] * 3]


@pytest.mark.cuda
def test_each_change_runs_only_the_steps_of_a_shard_that_it_reaches(package, tmp_path):
    def checkout(folder):
        project = package("pruned", folder)
        project.edit("pyproject.toml", 'tiers = ["100a"]', 'tiers = ["80"]')
        project.edit("src/module.cpp", "HAS_TIER(100a)", "HAS_TIER(80)")
        project.append(
            "src/blackwell.cuh", "#include <regex>  // enough text to be scanned apart\n"
        )
        return project

    project, env = checkout("first"), {"KERNSHARD_ARCHS": "80-real", "KERNSHARD_JOBS": "1"}
    tail = ["fatbinary", "host"]
    assert ran(project.wheel(env)) == ["cicc compute_80", "cudafe++", *tail, "ptxas sm_80"]
    project.wheel(env | {"KERNSHARD_ONLY": "tile == 64"})

    # As a CI cache would: by an archive, to another path, for a machine with more cores.
    cache = os.environ["KERNSHARD_CACHE_DIR"]
    archive = shutil.make_archive(tmp_path / "saved", "tar", cache, "store")
    shutil.rmtree(cache)
    os.environ["KERNSHARD_CACHE_DIR"] = str(tmp_path / "restored")
    run("mkdir", tmp_path / "restored")
    run("tar", "-xf", archive, "-C", tmp_path / "restored")
    project, env["KERNSHARD_JOBS"] = checkout("else/where"), "64"
    assert project.rebuilt(env) == set()

    env["KERNSHARD_JOBS"] = "1"
    project.edit("src/blackwell.cuh", "template", "// a comment\n\ntemplate")
    assert ran(project.wheel(env)) == []
    project.edit("src/blackwell.cuh", "<<<1,", "<<<2,")
    assert ran(project.wheel(env)) == ["cicc compute_80", "cudafe++", "host"]
    assert ran(project.wheel(env | {"KERNSHARD_ARCHS": "80-real;86-real"})) == [
        "cudafe++",
        *tail,
        "ptxas sm_86",
    ]
    assert set(built_images(next(project.unpacked().rglob("*.so")))) == {"sm_80", "sm_86"}


def test_without_the_store_nothing_is_read_from_it_or_written(package):
    project = package("quick")
    assert len(project.rebuilt({"KERNSHARD_STORE": "Off"})) == 3
    assert not Path(os.environ["KERNSHARD_CACHE_DIR"], "store").exists()
    project.wheel()
    assert len(project.rebuilt({"KERNSHARD_STORE": "0"})) == 3


def test_the_report_names_an_option_that_keeps_compiles_out_of_the_store(package):
    notes = package("quick").wheel({"CXXFLAGS": "-fstack-usage"}).notes
    assert notes == ["3 compiles cannot be stored, for the unknown option -fstack-usage"]


def test_a_new_axis_value_compiles_only_its_own_shard_and_the_dispatch(package):
    project = package("plain_cxx")
    project.edit("pyproject.toml", "shard-size = 4\n", "")
    first = project.rebuilt({"KERNSHARD_JOBS": "3"})
    project.edit("pyproject.toml", "[2, 3, 7919]", "[2, 5, 3, 7919]")
    [shard] = project.rebuilt({"KERNSHARD_JOBS": "1"}) - {"scale-dispatch"}
    assert shard not in first
    assert "factor=5, type=double, negate=true: -7.5" in app(project)

    # When everything has to be compiled anyway, the shards are packed afresh.
    project.append("src/scale.h", "// edited\n")
    assert len(project.rebuilt({"KERNSHARD_JOBS": "1"}) - {"scale-dispatch"}) == 1


@pytest.mark.cuda
def test_a_new_target_leaves_alone_the_families_that_it_does_not_affect(package):
    project = package("pruned")
    project.wheel({"KERNSHARD_ARCHS": "100a"})
    assert project.rebuilt({"KERNSHARD_ARCHS": "100a;120"}) == {"targets"}


def test_a_first_build_that_is_killed_keeps_what_it_had_compiled(package):
    project = package("plain_cxx")
    process = project.backend({"KERNSHARD_JOBS": "1"}, start_new_session=True)
    next(line for line in process.stdout if line.startswith("[3/"))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert len(project.rebuilt()) < 7
    assert app(project).startswith("plain\n")


def test_a_suspended_build_holds_up_no_other_and_then_goes_on(package):
    project = package("quick")
    with unable_to_end(project):
        first = project.backend(start_new_session=True)
        next(line for line in first.stdout if line.startswith("[2/"))
        os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert project.wheel().status == "succeeded"
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    first.communicate()
    assert first.returncode == 0
    assert run(project.unpacked() / "app") == "101 102 200\n"


def test_the_users_own_build_folder_is_never_cleared_and_builds_in_it_take_turns(package):
    project = package("quick")
    project.append("pyproject.toml", '[tool.scikit-build]\nbuild-dir = "out/{wheel_tag}"\n')
    builds = [project.backend() for _ in range(2)]
    outputs = sorted(build.communicate()[0].count("Building CXX") for build in builds)
    assert ([build.returncode for build in builds], outputs) == ([0, 0], [0, 3])
    [folder] = (project.root / "out").iterdir()
    (folder / "notes.txt").touch()
    project.append("main.cpp", "int more;\n")
    assert [job.source for job in project.wheel({"CPATH": "/elsewhere"}).jobs] == ["main.cpp"]
    assert (folder / "notes.txt").exists()


def test_the_cache_is_private_and_bounded_and_only_kernshards_own_files_go(package, tmp_path):
    cache = Path(os.environ["KERNSHARD_CACHE_DIR"])
    old, gone, new = (package("quick", name) for name in ("old", "gone", "new"))
    (cache / "store").mkdir(mode=0o755, parents=True)
    old.wheel()
    gone.wheel()
    assert [(cache / name).stat().st_mode & 0o777 for name in ("store", "projects")] == [0o700] * 2
    folders = [project.workspace().folder for project in (old, gone, new)]
    theirs = [cache / "mine.txt", cache / "projects/mine/builds/file", folders[0] / "notes.txt"]
    from_earlier_release = folders[0] / "builds/cpython-311-0123abcd/wheel/CMakeCache.txt"
    for file in (*theirs, from_earlier_release):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    shutil.rmtree(gone.root)
    new.wheel({"KERNSHARD_CACHE_SIZE": "4K"})
    assert [folder.exists() for folder in (*folders, folders[0] / "builds")] == [1, 0, 1, 0]
    assert 0 < sum(file.stat().st_size for file in cache.glob("store/*/*")) <= 4096

    with unable_to_end(new):
        building = new.backend()
        wait_until(lambda: list(folders[2].rglob("app")))
        assert "which is being built" in kernshard("clean", cwd=tmp_path)
    building.communicate()
    assert building.returncode == 0
    assert "Freed" in kernshard("clean", cwd=tmp_path)
    assert {file for file in cache.rglob("*") if not file.is_dir()} == set(theirs)


def test_only_builds_the_keys_that_it_names_and_says_so(package):
    project = package("plain_cxx")
    project.edit("src/main.cpp", '  std::cout << kernels::text::get()() << "\\n";\n', "")
    project.wheel()
    project.append("src/scale.h", "// edited\n")
    only = "factor == 2 and type == 'int' and not negate"
    report = project.wheel({"KERNSHARD_ONLY": only})
    assert [job.family for job in report.jobs if job.shard] == ["scale"]
    assert all(j.shard or j.cached or j.source.endswith("-dispatch.cpp") for j in report.jobs)
    assert report.notes == [f"this build is narrowed by only = {only}"]
    assert app(project) == "factor=2, type=int, negate=false: 2\n"
    assert f"This build is narrowed by only = {only}." in app(project, 2)
    message = kernshard("plan", project.root, env={"KERNSHARD_ONLY": "famly == 'text'"}, fails=True)
    assert message.startswith("error: KERNSHARD_ONLY: unknown name 'famly'")


def test_a_dispatch_log_shows_what_was_never_called_and_narrows_a_build(package):
    project = package("plain_cxx")
    project.edit(
        "src/main.cpp",
        "    std::cout << scale::to",
        "    if (key.factor == 3) std::cout << scale::to",
    )
    project.wheel()
    log = project.root / "calls.log"
    whole = app(project, env={"KERNSHARD_DISPATCH_LOG": str(log)})
    assert len(log.read_text().splitlines()) == 3
    text = kernshard("report", project.root, "--calls", log)
    assert "3 of 11 keys" in text
    assert "factor=7919, type=int, negate=true" in text
    assert "factor=3," not in text

    report = project.wheel({"KERNSHARD_ONLY_CALLED": "calls.log"})
    assert sum(map(len, report.keys.values())) == 3
    assert app(project) == whole
