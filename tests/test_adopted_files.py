"""Files and keys keep what they would have without shards: properties, order and start-up code."""

import json
import re

import pytest
from support import GENERATORS, built_images, run
from written import written_project

START = """
    cmake_minimum_required(VERSION 3.25)
    project(adopted CXX)
    find_package(Kernshard CONFIG REQUIRED)
"""
SAY = """
    #pragma once
    extern "C" int printf(const char*, ...);
    struct Say { explicit Say(const char* text) { printf("%s ", text); } };
"""
MAIN = "int main() {}"
OPS = '[families.ops]\nsources = "ops/*.cpp"'


def saying(**texts):
    """A file in `ops` for each, which prints its text at start-up."""
    return {"say.h": SAY} | {
        f"ops/{name}.cpp": f'#include "../say.h"\nstatic Say said({text or json.dumps(name)});'
        for name, text in texts.items()
    }


def cmake_project(tmp_path, commands, files, folder="project"):
    files = {"CMakeLists.txt": START + commands, "main.cpp": MAIN, "kernshard.toml": OPS} | files
    return written_project(tmp_path / folder, files)


def costs(weights, **others):
    family = {"weights": {"file": weights}, "source_bytes": weights}
    return json.dumps({"version": 1, "families": {"ops": family, **others}})


@pytest.mark.parametrize("generator", GENERATORS)
def test_files_keep_their_properties_and_their_places_in_the_link(tmp_path, generator):
    commands = """
        add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/ops/made.cpp DEPENDS made.in
          COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/made.in
            ${CMAKE_SOURCE_DIR}/ops/made.cpp)
        add_executable(app ops/late.cpp ops/c.cpp own.cpp linked/debug.cpp ops/unused.cpp
          ops/made.cpp ops/far.cpp main.cpp)
        if(SHARDS)
          kernshard_add_shards(app)
        endif()
        add_subdirectory(far)
        set_property(SOURCE linked/debug.cpp PROPERTY COMPILE_DEFINITIONS_DEBUG TEXT="debug")
        set_property(SOURCE ops/unused.cpp PROPERTY HEADER_FILE_ONLY ON)
        enable_language(C)
        set_property(SOURCE ops/c.cpp PROPERTY LANGUAGE C)
        cmake_language(DEFER CALL
          set_property SOURCE ops/late.cpp PROPERTY COMPILE_OPTIONS -DTEXT="late")
    """
    files = saying(late="TEXT", debug="TEXT", far="TEXT", made='"stale"', unused="") | {
        "ops/c.cpp": """
            int printf(const char*, ...);
            __attribute__((constructor)) static void new(void) { printf("c "); }""",
        "own.cpp": '#include "say.h"\nstatic Say said("own");',
        "far/CMakeLists.txt": """
            set_property(SOURCE ../ops/far.cpp TARGET_DIRECTORY app
              PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR})
            set_property(SOURCE ../ops/far.cpp TARGET_DIRECTORY app
              PROPERTY COMPILE_FLAGS "-include far.h")""",
        "far/far.h": '#define TEXT "far"',
        "made.in": saying(made="")["ops/made.cpp"],
    }
    names = [name for name in files if name.startswith("ops/")]
    files["kernshard-costs.json"] = costs({name: n + 1 for n, name in enumerate(names)})
    project = cmake_project(tmp_path, commands, files)
    (project.root / "linked").symlink_to("ops")
    for shards in (True, False) if generator == "Ninja" else (True,):
        project.configure("-DCMAKE_BUILD_TYPE=Debug", f"-DSHARDS={shards}", generator=generator)
        (project.root / "made.in").touch()
        project.build()
        assert run(project.built("app")) == "late c own debug made far "


@pytest.mark.cuda
def test_a_cpp_file_that_is_given_to_nvcc_keeps_its_images(tmp_path):
    commands = """
        enable_language(CUDA)
        add_library(core STATIC ops/kernel.cpp)
        set_property(SOURCE ops/kernel.cpp PROPERTY LANGUAGE CUDA)
        kernshard_add_shards(core)
    """
    project = cmake_project(tmp_path, commands, {"ops/kernel.cpp": "__global__ void k() {}"})
    project.configure("-DCMAKE_CUDA_ARCHITECTURES=86-real")
    assert [name[:10] for name in project.compiled()] == ["ops_kernel"]
    assert built_images(project.built("libcore.a")) == {"sm_86": 1}


@pytest.mark.parametrize(
    ("commands", "way"),
    [
        ('target_sources(app PRIVATE "$<$<CONFIG:Debug>:ops/a.cpp>")', "through a generator"),
        ('set_property(TARGET app PROPERTY SOURCES "$<1:x.cpp;ops/a.cpp;y.cpp>")', "through a"),
        ("target_sources(app PRIVATE $<TARGET_PROPERTY:SOURCE_DIR>/ops/a.cpp)", "through a"),
        (
            "add_library(part OBJECT ops/a.cpp)\n"
            "target_sources(app PRIVATE $<TARGET_OBJECTS:part>)",
            "from the SOURCES of part",
        ),
        (
            "add_library(part INTERFACE)\ntarget_sources(part INTERFACE ops/a.cpp)\n"
            "target_link_libraries(app part)",
            "from the INTERFACE_SOURCES of part",
        ),
    ],
)
def test_a_file_that_no_shard_can_replace_is_named(tmp_path, commands, way):
    commands = f"add_executable(app main.cpp)\nkernshard_add_shards(app)\n{commands}"
    project = cmake_project(tmp_path, commands, saying(a=""))
    output = " ".join(project.configure(fails=True).split())
    assert f"app gets {project.root}/ops/a.cpp {way}" in output


def test_a_packed_shard_is_told_if_its_files_were_not_neighbours(tmp_path):
    commands = """
        add_library(together SHARED ops/a.cpp ops/pruned.cpp k.h ops/b.cpp main.cpp)
        add_library(archive STATIC ops/a.cpp ops/b.cpp)
        add_library(apart SHARED ops/a.cpp main.cpp ops/b.cpp)
        add_library(reversed SHARED ops/b.cpp ops/a.cpp)
        foreach(target together archive apart reversed)
          kernshard_add_shards(${target})
        endforeach()
        kernshard_add_library(own)
    """
    files = {
        f"ops/{name}.cpp": f'#include "../k.h"\ntemplate void f<{n}>();'
        for n, name in enumerate(["a", "b", "pruned"])
    }
    files["k.h"] = "template <int> void f() {}"
    files["kernshard.toml"] = f"{OPS}\nshard-size = 2\nwhere = \"file.stem != 'pruned'\""
    project = cmake_project(tmp_path, commands, files)
    project.configure("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    entries = json.loads(project.built("compile_commands.json").read_text())
    told = [entry["file"] for entry in entries if "FILES_WERE_APART" in entry["command"]]
    assert re.findall(r"kernshard/(\w+)/src/ops_a_", " ".join(told)) == [
        "archive",
        "apart",
        "reversed",
    ]
    assert len(told) == 3


def test_a_librarys_start_up_code_runs_once_and_in_order_however_it_is_linked(tmp_path):
    commands = """
        add_compile_options(-Wall -Wextra -Wmissing-declarations -Werror -fvisibility=hidden)
        kernshard_add_library(ops FAMILIES ops)
        kernshard_add_library(keys FAMILIES keys)
        add_executable(direct main.cpp)
        target_link_libraries(direct ops keys)
        add_library(holder SHARED main.cpp)
        target_link_libraries(holder PUBLIC ops)
        add_executable(indirect main.cpp)
        target_link_libraries(indirect -Wl,--no-as-needed holder)
        install(TARGETS ops EXPORT ops)
        install(EXPORT ops DESTINATION cmake)
    """
    files = saying(a="", b="", z="") | {
        "kernshard.toml": """
            [families.ops]
            sources = ["ops/z.cpp", "ops/*.cpp"]
            [families.keys]
            language = "cxx"
            definitions = ["say.h"]
            instantiate = 'static Say said{{ n }}("{{ n }}");'
            axes.n = [3, 1, 2, 5, 4]
            shard-size = 2""",
        "kernshard-costs.json": costs(
            {"ops/z.cpp": 1, "ops/a.cpp": 2, "ops/b.cpp": 3},
            keys={"weights": {"n": {"4": 50, "5": 9}}},
        ),
    }
    project = cmake_project(tmp_path, commands, files)
    project.configure()
    project.build()
    assert run(project.built("direct")) == "z a b 3 1 2 5 4 "
    assert run(project.built("indirect")) == "z a b "

    run("cmake", "--install", project.build_dir, "--prefix", tmp_path / "installed")
    commands = f"""
        include({tmp_path}/installed/cmake/ops.cmake)
        add_executable(app main.cpp)
        target_link_libraries(app ops $<TARGET_FILE:ops>)
    """
    user = cmake_project(tmp_path, commands, {"kernshard.toml": ""}, "user")
    user.configure()
    user.build()
    assert run(user.built("app")) == "z a b "


def test_a_static_library_that_shards_join_still_gives_only_what_is_called(tmp_path):
    commands = """
        add_library(core STATIC ops/a.cpp)
        kernshard_add_shards(core)
        add_executable(app main.cpp)
        target_link_libraries(app core)
    """
    project = cmake_project(tmp_path, commands, saying(a=""))
    project.configure()
    project.build()
    assert run(project.built("app")) == ""
