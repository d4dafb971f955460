"""Whatever was built before, a wheel is the one that scikit-build-core builds from nothing."""

import os
import random
import re
import shutil
import sys
import tarfile

import pytest
from support import run


def set_value(project, file, name, value, backdated):
    """Every value that the project has stands as `NAME value` or `NAME = value`."""
    path, before = project.root / file, (project.root / file).stat()
    text, count = re.subn(rf"({name}\W+)\d+", rf"\g<1>{value}", path.read_text(), count=1)
    assert count
    path.write_text(text)
    if backdated:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class Edits:
    """Each method changes the project `everything`, given a number of three digits."""

    def __init__(self, project, chance, env):
        self.project, self.root, self.chance, self.env = project, project.root, chance, env
        self.library(100)
        self.archive(100)

    def _set(self, file, name, value):
        set_value(self.project, file, name, value, backdated=self.chance.random() < 0.5)

    def _toggle(self, name, value):
        if self.env.pop(name, None) is None:
            self.env[name] = value

    def _toggle_file(self, name, text):
        file = self.root / name
        file.unlink() if file.exists() else file.write_text(text)

    def source(self, n):
        self._set("main.cpp", "in_source", n)

    def header(self, n):
        self._set("base/value.h", "IN_HEADER", n)

    def kernel(self, n):
        self._set("kernel.cuh", "on_device", n)

    def launcher(self, n):
        self._set("kernel.cuh", "on_host", n)

    def comment(self, _):
        self.project.edit("kernel.cuh", "#pragma once\n", "#pragma once\n// a comment\n")
        self.project.edit("main.cpp", "int main", "// a comment\nint main")

    def hiding_header(self, n):
        self._toggle_file("early/value.h", f"#define IN_HEADER {n}\n")

    def optional_header(self, _):
        self._toggle_file("early/optional.h", "")

    def embedded_file(self, n):
        (self.root / "blob.txt").write_text(str(n))

    def generator(self, n):
        self._set("helper.sh", "GENERATED", n)

    def data(self, n):
        self._toggle_file("data/private.txt", str(n))

    def library(self, n):
        (self.root / "lib/linked.c").write_text(f"int linked(void) {{ return {n}; }}\n")
        run("sh", "-c", "cc -c linked.c && ar rcs liblinked.a linked.o", cwd=self.root / "lib")

    def archive(self, n):
        (self.root / "lib/fetched.h").write_text(f"#define FETCHED {n}\n")
        with tarfile.open(self.root / "fetched.tar", "w") as archive:
            archive.add(self.root / "lib/fetched.h", "fetched/fetched.h")

    def cmake_code(self, n):
        self._set("CMakeLists.txt", "CACHED", n)

    def define(self, n):
        self._toggle("CMAKE_ARGS", f"-DCACHED={n}")

    def flags(self, n):
        self._toggle("CXXFLAGS", f"-DFLAG={n} -fno-inline")
        self._toggle("NVCC_APPEND_FLAGS", f"-DFLAG={n} --fmad=false")

    def variable(self, n):
        self._toggle("_FOR_THE_GENERATOR", str(n))

    def targets(self, _):
        self._toggle("CUDAARCHS", "80-real;86-real")


HOST_EDITS = [
    *("source", "header", "comment", "hiding_header", "optional_header", "embedded_file"),
    *("generator", "data", "library", "archive", "cmake_code", "define", "flags", "variable"),
]
CUDA_EDITS = ["kernel", "launcher", "comment", "header", "hiding_header", "flags", "targets"]


def files_of(project):
    site = project.unpacked()
    files = (f for f in site.rglob("*") if f.is_file() and ".dist-info" not in str(f))
    return {str(file.relative_to(site)): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    ("language", "kinds", "at_once"),
    [("CXX", HOST_EDITS, 3), pytest.param("CUDA", CUDA_EDITS, 3, marks=pytest.mark.cuda)],
    ids=["CXX", "CUDA"],
)
def test_after_any_edits_the_wheel_is_scikit_build_cores_to_the_byte(
    package, language, kinds, at_once
):
    """SEED tries other edits."""
    project, env = package("everything"), {"LANGUAGE_OF_TEST": language}
    chance = random.Random(int(os.environ.get("SEED", 0)))
    edits, order = Edits(project, chance, env), chance.sample(kinds, len(kinds))
    project.wheel(env)
    programs = {files_of(project)["app"]}
    for start in range(0, len(order), at_once):
        for name in order[start : start + at_once]:
            getattr(edits, name)(chance.randrange(101, 999))
        project.wheel(env)
        ours = files_of(project)
        program = (
            f"import scikit_build_core.build as b; b.build_wheel({str(project.work / 'dist')!r})"
        )
        run(sys.executable, "-c", program, cwd=project.root, env=env)
        plain = files_of(project)
        assert [name for name in ours | plain if ours.get(name) != plain.get(name)] == []
        programs.add(ours["app"])
    assert len(programs) > 2


def test_cmake_code_finds_an_empty_folder_and_none_is_left(package):
    project = package("quick")
    project.append(
        "CMakeLists.txt",
        "set(marker ${CMAKE_BINARY_DIR}/CMakeFiles/done)\n"
        "if(EXISTS ${marker})\nmessage(FATAL_ERROR used)\nendif()\nfile(TOUCH ${marker})\n",
    )
    project.wheel()
    assert project.rebuilt() == set()
    assert not list(project.workspace().folder.rglob("CMakeCache.txt"))


def test_an_in_place_build_deletes_nothing_from_the_source_tree(package):
    project = package("quick")
    project.append("pyproject.toml", '[tool.scikit-build]\neditable.mode = "inplace"\n')
    table = "${CMAKE_SOURCE_DIR}/table.txt"
    project.append(
        "CMakeLists.txt",
        f"add_custom_command(OUTPUT {table} COMMAND touch {table})\n"
        f"add_custom_target(by_hand DEPENDS {table})\n",
    )
    (project.root / "quick").mkdir()
    (project.root / "quick/__init__.py").touch()
    (project.root / "table.txt").write_text("tuned")
    program = f"import kernshard.build as b; b.build_editable({str(project.work)!r})"
    for value in "12":
        run(sys.executable, "-c", program, cwd=project.root, env={"UNRELATED": value})
    assert (project.root / "table.txt").read_text() == "tuned"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_dollar_in_the_cache_folders_name_stays_text(package, tmp_path, generator):
    project = package("quick")
    env = {"KERNSHARD_CACHE_DIR": str(tmp_path / "it's $HOME"), "CMAKE_GENERATOR": generator}
    project.wheel(env, report=False)
    assert run(project.unpacked() / "app") == "101 102 200\n"
    shutil.rmtree(env["KERNSHARD_CACHE_DIR"])
