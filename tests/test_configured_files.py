"""What CMake code writes into a kept build folder is what it would write into an empty one."""

import os
import signal
import tarfile

import pytest
from faults import wait_until
from support import run

GENERATOR = """
execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/generate.sh WORKING_DIRECTORY ${CMAKE_BINARY_DIR}
  COMMAND_ERROR_IS_FATAL ANY)
file(GLOB generated ${CMAKE_BINARY_DIR}/generated/*.cpp)
target_sources(app PRIVATE ${generated})
"""


@pytest.fixture
def project(package):
    project = package("plain_cxx", "my projéct")
    project.append(
        "CMakeLists.txt", "target_include_directories(kernels PRIVATE ${PROJECT_BINARY_DIR}/gen)\n"
    )
    project.edit(
        "src/text.h",
        "#ifndef TEXT",
        "#if __has_include(<word.h>)\n#include <word.h>\n#endif\n#ifndef TEXT",
    )
    return project


def first_line(project):
    return run(project.unpacked() / "plain_cxx/app").splitlines()[0]


def built_line(project):
    project.wheel()
    return first_line(project)


def write_word(word):
    return f'file(WRITE ${{PROJECT_BINARY_DIR}}/gen/word.h [[#define TEXT "{word}"]])\n'


def test_a_header_that_is_no_longer_written_is_no_longer_included(project):
    project.append("CMakeLists.txt", write_word("written"))
    assert built_line(project) == "written"
    assert project.rebuilt() == set()
    project.edit("CMakeLists.txt", write_word("written"), "")
    assert built_line(project) == "plain"


def test_a_new_header_is_found_wherever_it_appears(project):
    project.append("CMakeLists.txt", "target_include_directories(kernels PRIVATE late)\n")
    (project.root / "late").mkdir()
    assert built_line(project) == "plain"
    (project.root / "late/word.h").write_text('#define TEXT "asked for"\n')
    assert built_line(project) == "asked for"
    project.append("CMakeLists.txt", write_word("hiding"))
    assert built_line(project) == "hiding"
    assert project.rebuilt() == set()


def test_a_source_that_a_generator_dropped_is_no_longer_globbed(project):
    def generate(*names):
        text = '#include <cstdio>\\nstatic int done = std::fputs(\\"$n \\", stdout);'
        loop = f'for n in {" ".join(names)}; do printf "{text}" > generated/$n.cpp; done'
        (project.root / "generate.sh").write_text(f"mkdir -p generated; {loop}\n")

    project.append("CMakeLists.txt", GENERATOR)
    generate("old", "kept")
    assert sorted(built_line(project).split()) == ["kept", "old", "plain"]
    generate("kept")
    assert project.rebuilt() == set()
    assert first_line(project) == "kept plain"


def test_work_that_cmake_code_does_once_is_done_again(project):
    once = "if(NOT EXISTS ${PROJECT_BINARY_DIR}/gen)\n" + write_word("first") + "endif()\n"
    beside = "add_custom_target(beside ALL ${CMAKE_COMMAND} -E touch gen/undeclared)\n"
    project.append("CMakeLists.txt", once + beside)
    assert built_line(project) == "first"
    project.edit("CMakeLists.txt", "first", "second")
    assert built_line(project) == "second"


def test_a_placeholder_does_not_pass_for_a_commands_output(project):
    (project.root / "made.txt").write_text('#define TEXT "made"\n')
    project.append(
        "CMakeLists.txt",
        "if(NOT EXISTS ${PROJECT_BINARY_DIR}/gen/word.h)\n"
        + write_word("placeholder")
        + "endif()\n"
        "add_custom_command(OUTPUT gen/word.h\n"
        "  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/made.txt gen/word.h)\n"
        "target_sources(kernels PRIVATE gen/word.h)\n",
    )
    assert [built_line(project), built_line(project)] == ["made", "made"]


@pytest.mark.parametrize("policy", ["OLD", "NEW"])
@pytest.mark.parametrize("place", ["", "SOURCE_DIR ${CMAKE_BINARY_DIR}/third/party"])
def test_fetched_content_is_not_fetched_again(project, tmp_path, policy, place):
    (tmp_path / "word.h").write_text('#define TEXT "fetched"\n')
    with tarfile.open(tmp_path / "words.tar", "w") as archive:
        archive.add(tmp_path / "word.h", "words/word.h")
    project.append(
        "CMakeLists.txt",
        f"if(POLICY CMP0168)\ncmake_policy(SET CMP0168 {policy})\nendif()\ninclude(FetchContent)\n"
        f'FetchContent_Declare(words URL "file://{tmp_path}/words.tar" {place}\n'
        "  TLS_VERIFY ON)\nFetchContent_MakeAvailable(words)\n"
        "target_include_directories(kernels PRIVATE ${words_SOURCE_DIR})\n",
    )
    project.wheel()
    (tmp_path / "words.tar").unlink()
    assert project.rebuilt() == set()
    assert first_line(project) == "fetched"


def test_a_library_in_a_subfolder_stays_warm_and_cmake_runs_once(package):
    project = package("plain_cxx")
    (project.root / "sub").mkdir()
    line = "kernshard_add_library(kernels FAMILIES scale text)\n"
    (project.root / "sub/CMakeLists.txt").write_text(line)
    project.edit("CMakeLists.txt", line, "add_subdirectory(sub)\n")
    project.wheel()
    # Ninja now has CMake's own run in its log.
    os.utime(project.root / "CMakeLists.txt")
    [folder] = (file.parent for file in project.workspace().builds.glob("*/build.ninja"))
    run("ninja", "-C", folder, "build.ninja")
    for _ in range(2):
        assert project.rebuilt({"KERNSHARD_JOBS": "1"}) == set()
        assert "Re-running CMake" not in project.output


@pytest.mark.parametrize("ending", ["error", "kill"])
def test_a_configure_that_is_cut_short_loses_no_object_and_leaves_no_file(project, ending):
    project.append("CMakeLists.txt", GENERATOR)
    script, reached = project.root / "generate.sh", project.work / "reached"
    script.write_text("mkdir -p generated; echo 'int kept;' > generated/kept.cpp\n")
    project.wheel()
    whole = script.read_text()
    end = "exit 1" if ending == "error" else "sleep 60"
    script.write_text(
        f"mkdir -p generated; echo half | tee generated/kept.cpp generated/stray.cpp\n"
        f"touch '{reached}'; {end}\n"
    )
    process = project.backend(start_new_session=True)
    wait_until(reached.exists)
    if ending == "kill":
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    script.write_text(whole)
    assert project.rebuilt() == set()
    assert first_line(project) == "plain"
