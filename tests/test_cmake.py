"""Plain C++ families under real CMake: generation, reconfiguring and rebuilding."""

import pytest
from support import GENERATORS, run
from written import written_project

every_generator = pytest.mark.parametrize("generator", GENERATORS)


def shard_files(project, family, suffix=".cpp"):
    return {file.name for file in project.build_dir.rglob(f"{family}_*{suffix}")}


@every_generator
def test_dispatch_reaches_each_built_key(package, generator):
    project = package("plain_cxx", "my projéct")
    before = set(project.root.rglob("*"))
    project.configure(generator=generator)
    project.build()
    assert run(project.built("app")).splitlines() == [
        "plain",
        *(
            f"factor={factor}, type={kind}, negate={negate}: {sign * factor * value:g}"
            for factor in (2, 3, 7919)
            for kind, value in (("int", 1), ("double", 1.5))
            for negate, sign in (("false", 1), ("true", -1))
            if (factor, sign) != (3, -1)
        ),
    ]
    assert set(project.root.rglob("*")) == before
    assert run(project.built("app"), 3) == (
        "kernels::scale: no kernel for factor=3, type=int, negate=true. This key was pruned. "
        "10 of 12 keys were built, where not (negate and factor == 3).\n"
    )
    assert "The axes have: factor=2|3|7919 type=int|double" in run(project.built("app"), 5)


def test_callers_may_leave_out_axes_with_defaults(package):
    project = package("plain_cxx")
    project.edit("pyproject.toml", "shard-size", "defaults = { type = 'int' }\nshard-size")
    assert "axes with defaults come last, and negate has none" in project.configure(fails=True)
    project.edit("pyproject.toml", "'int' }", "'double', negate = true }")
    project.edit(
        "src/main.cpp", "kernels::text::get()()", "scale::get(2)(1.5) + scale::get({2})(1)"
    )
    project.configure()
    project.build()
    assert run(project.built("app")).startswith("-5\n")


def test_helpers_see_the_dispatch_and_stay_out_of_the_shards(package):
    project = package("plain_cxx")
    (project.root / "src/greet.h").write_text("inline std::string greet() { return get()(); }\n")
    project.append("pyproject.toml", 'helpers = ["src/greet.h"]\n')
    project.edit("src/main.cpp", "text::get()()", "text::greet()")
    project.configure()
    project.build()
    project.edit("src/greet.h", "get()()", 'get()() + std::string("!")')
    assert project.compiled() == {"main.cpp", "text-dispatch.cpp"}
    assert run(project.built("app")).startswith("plain!\n")


@every_generator
def test_edits_rebuild_only_what_they_touch(package, generator):
    project = package("plain_cxx")
    project.configure(generator=generator)
    project.build()
    project.append("pyproject.toml", "# a comment\n")
    assert project.compiled() == set()

    project.append("src/scale.h", "// edited\n")
    assert project.compiled() == shard_files(project, "scale")

    assert b"Li7919E" in project.built("app").read_bytes()
    project.edit("pyproject.toml", "[2, 3, 7919]", "[2, 3]")
    project.build()
    assert b"Li7919E" not in project.built("app").read_bytes()
    assert len(shard_files(project, "scale")) == len(shard_files(project, "scale", ".o")) == 2


@every_generator
def test_labels_and_options_stay_text(package, generator):
    project = package("plain_cxx")
    label = '<script>|"é\\\\ ??/ */'
    project.edit("pyproject.toml", '"int", "double"', '"int"')
    project.edit("pyproject.toml", '["int"]', f"{{ int = 'int', '{label}' = 'double' }}")
    text = "a;b ${HOME} $<CONFIG> [x] `id` 'y'"
    project.append("pyproject.toml", f"compile-options = ['''-DTEXT=\"{text}\"''', '-D UNUSED']\n")
    project.configure(generator=generator)
    project.build()
    output = run(project.built("app"))
    assert output.startswith(f"{text}\n")
    assert f"type={label}, negate=false: 3\n" in output


def test_families_with_different_options_keep_their_own_inline_code(package):
    project = package("plain_cxx")
    spec = (project.root / "pyproject.toml").read_text()
    twin = spec[spec.index("[tool.kernshard.families.text]") :].replace(".text]", ".twin]")
    project.append("pyproject.toml", f"{twin}compile-options = ['-DTEXT=\"twin\"']\n")
    project.edit("CMakeLists.txt", "scale text", "scale text twin")
    project.edit("src/main.cpp", "text::get()()", "text::get()() << kernels::twin::get()()")
    project.edit(
        "src/main.cpp", "#include <iostream>", "#include <kernels/twin.h>\n#include <iostream>"
    )
    project.configure()
    project.build()
    assert run(project.built("app")).startswith("plaintwin\n")


def test_a_forgotten_arch_define_fails_to_compile(package):
    project = package("plain_cxx")
    project.append("src/main.cpp", "#if KERNELS_SCALE_HAS_TIER(80)\n#endif\n")
    project.configure()
    assert "main.cpp" in project.build(fails=True)
    project.edit("src/main.cpp", "<iostream>", "<iostream>\n#include <kernels/arch_define.h>")
    assert project.compiled() >= {"main.cpp"}


def test_a_template_that_is_only_declared_fails_to_link_a_module(package):
    project = package("quick")
    spec = 'function = "value<{{ n }}>"\nsignature = "int()"'
    project.edit("pyproject.toml", 'instantiate = "template int value<{{ n }}>();"', spec)
    (project.root / "value.h").write_text("template <int N> int value();\n")
    (project.root / "main.cpp").write_text(
        "#include <kernels/value.h>\nint call() { return kernels::value::get(1)(); }\n"
    )
    project.edit("CMakeLists.txt", "add_executable(app", "add_library(app MODULE")
    project.configure()
    assert (
        "undefined reference to `int value<1>()`\n  The family value needs its body"
        in project.build(fails=True)
    )


def test_an_unknown_family_gets_a_suggestion(package):
    project = package("plain_cxx")
    project.edit("CMakeLists.txt", "FAMILIES scale", "FAMILIES scales")
    assert "Did you mean 'scale'?" in project.configure(fails=True)


def test_a_cuda_family_needs_the_cuda_language(package):
    project = package("images")
    project.edit("CMakeLists.txt", "CXX CUDA", "CXX")
    assert "LANGUAGES CXX CUDA" in project.configure(fails=True)


def test_a_library_in_a_subfolder_finds_the_spec_above(package):
    project = package("plain_cxx")
    call = "kernshard_add_library(kernels FAMILIES scale text)"
    project.edit("CMakeLists.txt", call, "add_subdirectory(src)")
    (project.root / "src/CMakeLists.txt").write_text(call)
    project.configure()
    project.build()
    assert run(project.built("app")).startswith("plain\n")


@pytest.mark.parametrize("own", [False, True])
def test_cutlass_is_the_users_own_or_the_wheels(package, tmp_path, own):
    header = tmp_path / "cutlass/include/cutlass/cutlass.h"
    header.parent.mkdir(parents=True)
    header.touch()
    header.with_name("version.h").write_text("#define CUTLASS_MAJOR 99\n")
    project = package("plain_cxx")
    project.append("CMakeLists.txt", "target_link_libraries(kernels PUBLIC Kernshard::cutlass)\n")
    project.edit("src/main.cpp", "<iostream>", "<iostream>\n#include <cutlass/version.h>")
    project.edit("src/main.cpp", "kernels::text::get()()", "CUTLASS_MAJOR")
    project.configure(*[f"-DCUTLASS_ROOT={tmp_path / 'cutlass'}"] * own)
    project.build()
    assert run(project.built("app")).split()[0] == ("99" if own else "4")


@pytest.mark.parametrize("precompiled", [False, True])
def test_a_shard_reads_the_headers_that_a_written_file_would(tmp_path, precompiled):
    """The project's root is on no include path."""
    files = {
        "config.h": "#define SCALE 1\n",
        "include/config.h": "#define SCALE 2\n",
        "include/lib/first.h": "constexpr int first = BASE;\n",
        "src/base.h": "#define BASE 100\n",
        "src/op.h": '#include "config.h"\ntemplate <int N> int op() { return first + N * SCALE; }',
        "src/by_hand.cpp": '#include <lib/first.h>\n#include "op.h"\ntemplate int op<1>();\n',
        "src/main.cpp": """
            #include <cstdio>
            template <int> int op();
            int main() { std::printf("%d %d", op<1>(), op<2>()); }""",
        "kernshard.toml": """
            [families.op]
            language = "cxx"
            declarations = ["<lib/first.h>"]
            definitions = ["src/op.h"]
            instantiate = "template int op<{{ n }}>();"
            axes.n = [2]""",
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.25)
            project(order CXX)
            find_package(Kernshard CONFIG REQUIRED)
            add_executable(app src/main.cpp src/by_hand.cpp)
            target_include_directories(app PRIVATE include)
            kernshard_add_shards(app)
            if(PRECOMPILED)
              target_precompile_headers(app PRIVATE src/base.h)
            else()
              target_compile_options(app PRIVATE -include ${CMAKE_SOURCE_DIR}/src/base.h)
            endif()""",
    }
    project = written_project(tmp_path / "project", files)
    project.configure(f"-DPRECOMPILED={precompiled}")
    project.build()
    assert run(project.built("app")) == "102 104"
