"""Files share a shard only where the preprocessor and the object show that it changes nothing."""

import re

import pytest
from support import run
from written import written_project

from kernshard.spec.packable import read_packable

COUNT = "template <int N> int f() { return ++calls; }"
ONE = "template <int N> int f() { return N; }"
PLAIN = "template int f<N>();"
# A header, the text of each file with N for its number, and why they are compiled apart.
CASES = {
    "conditions": (ONE, f"#ifndef OFF\n{PLAIN}\n#else\nstatic int never;\n#endif", None),
    "macro": (f"{ONE}\n#define MAKE(n) template int f<n>()", "MAKE(N);", None),
    "special": ("template <int> int f();", "template <> int f<N>() { return '}'; }", None),
    "singleton": (f"inline int calls;\n{COUNT}", PLAIN, None),
    "parens": (
        f"constexpr int k = 0;\nstatic int calls(k);\n{COUNT}",
        PLAIN,
        "its own `parens::calls`",
    ),
    "made": (
        "inline int calls; struct R { R() { calls += 10; } }; static R r;\n" + COUNT,
        PLAIN,
        "its own `made::r` at start-up",
    ),
    "counter": (
        "template <int> int f();\n#define MAKE(n) template <> int f<n>() { return __COUNTER__; }",
        "MAKE(N)",
        "__COUNTER__",
    ),
    "helper": (
        "template <int> int f();",
        "static int g() { return N; }\ntemplate <> int f<N>() { return g(); }",
        "`static int g()` of 1.cpp",
    ),
    "pragma": (ONE, f'_Pragma("pack(1)") {PLAIN}', "#pragma pack(1)"),
    "twice": (ONE, f"{PLAIN} template int f<0>();", "1.cpp and 2.cpp both have"),
}


def project_of(folder, cases, listed="main.cpp ${files}"):
    files = {"kernshard.toml": "", "main.cpp": "#include <cstdio>\n"}
    calls = ""
    for name, (header, body, _) in cases.items():
        files[f"../outside/{name}.h"] = f"namespace {name} {{\n{header}\n}}"
        for n in "12":
            text = re.sub(r"\bN\b", n, body)
            files[f"{name}/{n}.cpp"] = f"#include <{name}.h>\nnamespace {name} {{\n{text}\n}}"
            calls += f'std::printf("%d ", {name}::f<{n}>());'
        files["kernshard.toml"] += f"[families.{name}]\nsources = '{name}/*'\nshard-size = 2\n"
        files["main.cpp"] += f"namespace {name} {{ template <int> int f(); }}\n"
    files["main.cpp"] += f"int main() {{ {calls} }}"
    files["CMakeLists.txt"] = f"""
        cmake_minimum_required(VERSION 3.25)
        project(packed CXX)
        file(GLOB files */[12].cpp)
        include_directories(../outside)
        add_executable(plain {listed})
        add_executable(app {listed})
        find_package(Kernshard CONFIG REQUIRED)
        kernshard_add_shards(app)
    """
    project = written_project(folder / "project", files)
    project.configure("-DCMAKE_BUILD_TYPE=Release")
    return project


def test_packed_files_give_what_they_give_apart(tmp_path):
    project = project_of(tmp_path, CASES)
    notes = dict(re.findall(r"files of ([a-z]+)_\w+ were compiled apart: (.*)", project.build()))
    assert run(project.built("app")) == run(project.built("plain"))
    assert notes.keys() == {name for name, (*_, reason) in CASES.items() if reason}
    assert [name for name, note in notes.items() if CASES[name][2] not in note] == []

    project.edit("../outside/parens.h", "k = 0", "k = 5")
    project.build()
    assert run(project.built("app")) == run(project.built("plain"))


def test_start_up_code_that_packing_would_reorder_stops_the_build(tmp_path):
    project = project_of(tmp_path, {"made": CASES["made"]}, "made/1.cpp main.cpp made/2.cpp")
    assert "families.made: 1.cpp, 2.cpp have start-up code" in project.build(fails=True)


@pytest.mark.parametrize(
    "directive", ["#undef TILE", "#pragma pack(1)", '#include "k.h"', '#if __has_include("x.h")']
)
def test_a_directive_that_others_could_notice_keeps_a_file_out_of_the_plans_packs(
    tmp_path, directive
):
    (tmp_path / "a.cu").write_text(f'#include "k.h"\ntemplate void f<2>();\n{directive}\n')
    assert read_packable(tmp_path, ["a.cu"]) == {"a.cu": f"other files could see its `{directive}`"}
