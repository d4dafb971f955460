"""Builds in a kept folder: they compile nothing twice, and give what a clean build would."""

import os
import random
import shutil
import signal
import sys

import pytest
from support import kernshard, run


def app(project, *arguments, **options):
    return run(project.unpacked() / "plain_cxx/app", *arguments, **options)


def rewrite_in_the_past(file, old, new):
    stat = file.stat()
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns - 10**9))


@pytest.mark.network
@pytest.mark.parametrize("frontend", ["pip", "pip editable", "build", "uv", "pip, not isolated"])
def test_a_second_build_compiles_nothing(package, wheelhouse, frontend):
    project = package("plain_cxx")
    if "not isolated" not in frontend:
        project.edit("pyproject.toml", '["kernshard"]', '["kernshard", "nanobind"]')
    # A header and a script of the build's own environment take part.
    project.append(
        "CMakeLists.txt",
        "execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --include_dir\n"
        "  OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)\n"
        "execute_process(COMMAND kernshard cmake-dir COMMAND_ERROR_IS_FATAL ANY)\n"
        "target_include_directories(kernels PUBLIC ${folder})\n",
    )
    out = project.work / "dist"
    command = {
        "pip": ["pip", "wheel", "--no-deps", "-w", out],
        "pip editable": ["pip", "install", "--no-deps", "--upgrade", "--target", out, "-e"],
        "build": ["build", "--wheel", "-o", out],
        "uv": ["uv", "build", "--wheel", "--python", sys.executable, "-o", out],
        "pip, not isolated": ["pip", "wheel", "--no-deps", "--no-build-isolation", "-w", out],
    }[frontend]
    env = {
        "PIP_FIND_LINKS": str(wheelhouse),
        "UV_FIND_LINKS": str(wheelhouse),
        "UV_NATIVE_TLS": "1",
    }
    compiled = []
    for _ in range(2):
        run(sys.executable, "-m", *command, project.root, env=env)
        compiled.append(len(project.report().jobs))
    assert compiled == [7, 0]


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


def test_what_ninja_cannot_see_still_rebuilds(package, tmp_path):
    project = package("plain_cxx")
    for name in ("early", "late", "from_env"):
        (project.root / name).mkdir()
    (project.root / "late/word.h").write_text('#define TEXT "late"\n')
    (project.root / "copied.h").write_text('#define COPIED "copied"\n')
    (project.root / "made.txt").write_text('#define MADE "made"\n')
    project.edit(
        "src/text.h",
        "#ifndef TEXT",
        '#include <word.h>\n#include "copied.h"\n#include "made.h"\n#ifndef TEXT',
    )
    project.edit("src/text.h", "return TEXT;", 'return TEXT " " COPIED " " MADE;')
    project.edit("src/text.h", '"copied.h"', "<copy/copied.h>")
    project.append(
        "CMakeLists.txt",
        "target_include_directories(kernels PRIVATE early late ${CMAKE_BINARY_DIR})\n"
        "file(REMOVE_RECURSE ${CMAKE_BINARY_DIR}/copy)\nfile(COPY copied.h DESTINATION copy)\n"
        "add_custom_command(OUTPUT made.h DEPENDS made.txt\n"
        '  COMMAND sh -c [[sed "s/made/made$SUFFIX/" $0 > made.h]]\n'
        "  ${CMAKE_SOURCE_DIR}/made.txt VERBATIM)\ntarget_sources(kernels PRIVATE made.h)\n",
    )

    def first_line(env=None):
        project.wheel(env)
        return app(project).splitlines()[0]

    assert first_line() == "late copied made"
    rewrite_in_the_past(project.root / "late/word.h", "late", "LATE")
    assert first_line() == "LATE copied made"
    (project.root / "early/word.h").write_text('#define TEXT "early"\n')
    assert first_line() == "early copied made"
    rewrite_in_the_past(project.root / "copied.h", '"copied"', '"COPIED"')
    assert first_line() == "early COPIED made"
    rewrite_in_the_past(project.root / "made.txt", '"made"', '"remade"')
    assert first_line() == "early COPIED remade"
    assert first_line({"SUFFIX": "!"}) == "early COPIED remade!"


def test_a_changed_compiler_or_include_variable_rebuilds(package, tmp_path):
    project = package("plain_cxx")
    compiler = tmp_path / "c++"
    for word in ("one", "two"):
        compiler.write_text(f'#!/bin/sh\nexec c++ -DTEXT=\\"{word}\\" "$@"\n')
        compiler.chmod(0o755)
        project.wheel({"CXX": str(compiler)})
        assert app(project).startswith(f"{word}\n")

    project.edit("src/text.h", "#ifndef TEXT", "#include <word.h>\n#ifndef TEXT")
    for word in ("three", "four"):
        (tmp_path / word).mkdir()
        (tmp_path / word / "word.h").write_text(f'#define TEXT "{word}"\n')
        project.wheel({"CPATH": str(tmp_path / word)})
        assert app(project).startswith(f"{word}\n")


@pytest.mark.parametrize("seed", [0, 1])
def test_after_any_edits_a_reused_build_behaves_like_a_clean_one(package, tmp_path, seed):
    project, chance, env = package("plain_cxx"), random.Random(seed), {}
    project.edit("pyproject.toml", "shard-size = 4\n", "")
    project.edit("src/scale.h", "Factor : Factor);", "Factor : Factor) + 100 + OPTION + FLAG;")
    project.edit(
        "src/scale.h", "namespace demo {", "#ifndef FLAG\n#define FLAG 0\n#endif\nnamespace demo {"
    )
    project.append("CMakeLists.txt", 'set(OPTION 200 CACHE STRING "")\n')
    project.append(
        "CMakeLists.txt", "target_compile_definitions(kernels PRIVATE OPTION=${OPTION})\n"
    )
    now = {
        "src/scale.h": "+ 100 +",
        "CMakeLists.txt": "OPTION 200 ",
        "pyproject.toml": "[2, 3, 7919]",
    }

    def toggle(name, value):
        if env.pop(name, None) is None:
            env[name] = value

    def rewrite(file, text):
        if chance.random() < 0.5:
            rewrite_in_the_past(project.root / file, now[file], text)
        else:
            project.edit(file, now[file], text)
        now[file] = text

    edits = [
        lambda n: rewrite("src/scale.h", f"+ {n} +"),
        lambda n: rewrite("CMakeLists.txt", f"OPTION {n} "),
        lambda n: rewrite("pyproject.toml", str(chance.sample(range(1, 7), 3))),
        lambda n: toggle("CXXFLAGS", f"-DFLAG={n}"),
        lambda n: toggle("CMAKE_ARGS", f"-DOPTION={n}"),
        lambda n: toggle("KERNSHARD_ONLY", "family == 'text' or family == 'scale'"),
        lambda n: toggle("KERNSHARD_JOBS", str(n % 4 + 1)),
    ]
    project.wheel()
    for step in range(5):
        for edit in chance.sample(edits, 2):
            edit(chance.randrange(100, 999))
        outputs = []
        for cache in ({}, {"KERNSHARD_CACHE_DIR": str(tmp_path / f"clean{step}")}):
            project.wheel(env | cache, report=False)
            outputs.append(app(project))
        assert outputs[0] == outputs[1]


def test_the_output_of_a_target_that_is_gone_is_not_installed(package):
    project = package("plain_cxx")
    extra = "add_library(extra SHARED src/main.cpp)\ntarget_link_libraries(extra kernels)\n"
    install = "install(DIRECTORY ${CMAKE_BINARY_DIR}/ DESTINATION . FILES_MATCHING PATTERN *.so)\n"
    project.append("CMakeLists.txt", extra + install)
    project.wheel()
    assert list(project.unpacked().rglob("libextra.so"))
    project.edit("CMakeLists.txt", extra, "")
    project.wheel()
    assert not list(project.unpacked().rglob("libextra.so"))


def test_a_first_build_that_is_killed_keeps_what_it_had_compiled(package):
    project = package("plain_cxx")
    process = project.backend({"KERNSHARD_JOBS": "1"}, start_new_session=True)
    next(line for line in process.stdout if line.startswith("[3/"))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert len(project.rebuilt()) < 7
    assert app(project).startswith("plain\n")


def test_two_builds_of_one_checkout_take_turns(package):
    project = package("plain_cxx")
    builds = [project.backend() for _ in range(2)]
    outputs = sorted(build.communicate()[0].count("Building CXX") for build in builds)
    assert [build.returncode for build in builds] == [0, 0]
    assert outputs == [0, 7]


def test_the_users_own_build_folder_is_used_and_never_cleared(package):
    project = package("plain_cxx")
    project.append("pyproject.toml", '[tool.scikit-build]\nbuild-dir = "out/{wheel_tag}"\n')
    project.wheel()
    [folder] = (project.root / "out").iterdir()
    (folder / "notes.txt").touch()
    assert len(project.rebuilt({"CPATH": "/elsewhere"})) == 7
    rewrite_in_the_past(project.root / "src/text.h", "plain", "other")
    assert len(project.rebuilt({"CPATH": "/elsewhere"})) == 1
    assert (folder / "notes.txt").exists()
    assert not list(project.workspace().folder.rglob("*.o"))


def test_the_cache_is_bounded_and_only_kernshards_own_files_go(package, tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("KERNSHARD_CACHE_DIR", str(cache))
    old, gone, new = (package("quick", name) for name in ("old", "gone", "new"))
    old.wheel()
    gone.wheel()
    folders = [project.workspace().folder for project in (old, gone, new)]
    theirs = [cache / "mine.txt", cache / "projects/mine/builds/file", folders[0] / "notes.txt"]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    shutil.rmtree(gone.root)
    new.wheel()
    assert [(folder / "builds").exists() for folder in folders] == [True, False, True]
    new.wheel({"KERNSHARD_CACHE_SIZE": "1K"})
    assert [(folder / "builds").exists() for folder in folders] == [False, False, True]

    with new.workspace().locked():
        assert "which is being built" in kernshard("clean", cwd=tmp_path)
    assert "Freed" in kernshard("clean", cwd=tmp_path)
    assert {file for file in cache.rglob("*") if not file.is_dir()} == set(theirs)
    assert (new.root / "main.cpp").exists()


def test_only_builds_the_keys_that_it_names_and_says_so(package):
    project = package("plain_cxx")
    project.edit("src/main.cpp", '  std::cout << kernels::text::get()() << "\\n";\n', "")
    project.wheel()
    project.append("src/scale.h", "// edited\n")
    only = "factor == 2 and type == 'int' and not negate"
    report = project.wheel({"KERNSHARD_ONLY": only})
    assert [job.family for job in report.jobs if job.shard] == ["scale"]
    assert all(job.shard or job.source.endswith("-dispatch.cpp") for job in report.jobs)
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
