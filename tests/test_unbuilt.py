"""A family that nothing builds is named."""

import re

import pytest
from support import kernshard

UNTAKEN = r"^warning: .*families\.(\w+): no CMake call takes this family"


@pytest.mark.parametrize("gate", ["ON", "OFF"])
def test_a_family_that_no_call_takes_is_named(package, gate):
    project = package("plain_cxx", "my projéct")
    project.edit("CMakeLists.txt", "FAMILIES scale text", "FAMILIES scale")
    project.append("CMakeLists.txt", "if(WITH_TEXT)\n  add_subdirectory(src)\nendif()\n")
    (project.root / "src/CMakeLists.txt").write_text(
        "add_library(more OBJECT main.cpp)\n"
        "kernshard_add_shards(more FAMILIES text SPEC ../pyproject.toml)\n"
    )
    output = project.configure(f"-DKERNSHARD_GATE={gate}")
    assert re.findall(UNTAKEN, output, re.M) == ["text"]
    assert "Add it to the FAMILIES of kernshard_add_library or kernshard_add_shards" in output
    assert "warning" not in project.configure("-DWITH_TEXT=ON")


def test_the_backend_names_the_families_of_a_project_that_never_calls_kernshard(package):
    project = package("plain_cxx")
    (project.root / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.15)\nproject(plain_cxx LANGUAGES NONE)\n"
    )
    project.wheel()
    assert re.findall(UNTAKEN, project.output, re.M) == ["scale", "text"]
    assert "Call kernshard_add_library after find_package(Kernshard" in project.output


def test_a_family_whose_keys_are_all_pruned_is_named(package):
    assert (
        "warning: sizes: every key is pruned, so nothing of this family is built: "
        "`where` is false with SIZES=9: count in SIZES\n"
        "  Change that in pyproject.toml: tool.kernshard.families.sizes, unless"
    ) in kernshard("plan", package("own_dispatch").root, "-DSIZES=9")
