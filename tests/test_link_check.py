"""The link check refuses a pruned key, and nothing that the loader of a module may define."""

import re

import pytest
from support import Project

from kernshard.core.cpp_names import Pattern, symbol_name

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(linked LANGUAGES CXX)
        find_package(Kernshard CONFIG REQUIRED)
        kernshard_add_library(kernels)
        add_library(inner SHARED inner.cpp)
        add_library(outer SHARED outer.cpp)
        target_link_libraries(outer PRIVATE -Wl,--no-as-needed inner)
        add_library(good MODULE good.cpp)
        add_dependencies(good outer)
        target_link_libraries(good PRIVATE kernels -L${CMAKE_BINARY_DIR} -louter)
        add_library(bad MODULE EXCLUDE_FROM_ALL bad.cpp)
        target_link_libraries(bad PRIVATE kernels)
    """,
    "kernshard.toml": """
        jobs = 1
        [families.dispatched]
        language = "cxx"
        definitions = "k.h"
        function = "demo::run<{{ n }}>"
        signature = "int()"
        axes.n = [1]
        [families.plain]
        language = "cxx"
        definitions = "k.h"
        instantiate = '''namespace demo {
          template int size<{{ n }}>();
          template struct Box<{{ n }}>;
          static int help_{{ n }}() { return 0; }
          extern "C" int in_c_{{ n }}() { return help_{{ n }}(); }
        }'''
        axes.n = [1, 2, 3]
        where = "n == 1"
        [families.by_macro]
        language = "cxx"
        definitions = "k.h"
        instantiate = "INSTANTIATE({{ n }})"
        compile-options = "-DRENAMED"
        axes.n = [1, 2]
        where = "n == 1"
    """,
    "k.h": """
        namespace host {
        struct Tensor { template <class T> T* data_ptr() const; };
        template <int N> int run();
        template <int N> int size();
        template <int N> [[gnu::noinline]] int shared() { volatile int n = N; return n; }
        extern template int shared<7>();
        }
        namespace demo {
        template <int N> int size();
        template <int N> int count();
        template <int N> struct Box { int get(); };
        template <int N> int run() { return *host::Tensor().data_ptr<float>() + host::run<N>(); }
        #ifndef CALLER
        template <int N> int size() { return *host::Tensor().data_ptr<int>() + host::size<2>(); }
        template <int N> int count() { return host::shared<N>() + host::shared<7>(); }
        template <int N> int Box<N>::get() { return N; }
        #endif
        }
        #define INSTANTIATE(N) template int demo::count<N>();
    """,
    "inner.cpp": '#include "k.h"\ntemplate int demo::size<3>();',
    "outer.cpp": "int outer() { return 0; }",
    "good.cpp": """
        #define CALLER
        #include "k.h"
        #include <kernels/dispatched.h>
        int outer();
        namespace demo { int help_2(); }
        int call() {
          return kernels::dispatched::get(1)() + demo::size<1>() + demo::count<1>() + outer() +
                 demo::size<3>() + demo::size<9>() + demo::help_2();
        }
    """,
    "bad.cpp": """
        #define CALLER
        #include "k.h"
        extern "C" int in_c_2();
        int call() { return demo::size<2>() + demo::count<2>() + demo::Box<3>().get() + in_c_2(); }
    """,
}


@pytest.mark.parametrize("build_type", ["Debug", "Release"])
def test_only_what_a_pruned_key_would_define_is_refused(tmp_path, build_type):
    project = Project(tmp_path / "my projéct", tmp_path / "out")
    project.root.mkdir()
    for name, text in FILES.items():
        (project.root / name).write_text(text)
    project.configure(f"-DCMAKE_BUILD_TYPE={build_type}", "-DKERNSHARD_GATE=OFF")
    doubts = re.findall(r"^warning: libgood.so: `(.*)` is undefined", project.build(), re.M)
    assert doubts == ["int demo::size<9>()"]

    output = project.build("--target", "bad", fails=True)
    assert re.findall(r"undefined reference to `(.*)`\n  The family (\w+)", output) == [
        ("demo::Box<3>::get()", "plain"),
        ("in_c_2", "plain"),
        ("int demo::count<2>()", "by_macro"),
        ("int demo::size<2>()", "plain"),
    ]


@pytest.mark.parametrize(
    ("written", "symbol", "is_same"),
    [
        (
            "void FLASH_NS::run<half_t, 64, true>(P&)",
            "void flash::run<c::half, 64, true>(P&)",
            True,
        ),
        ("void f<float, 64>()", "void f<float, 64u>()", True),
        ("void f<float, 64>()", "void f<double, 64>()", False),
        ("void f<Pair<1, 2>, 64>()", "void f<P<1, 2>, 32>()", False),
        ("std::vector<int> a::f<1>()", "std::vector<int, X<int> > a::f[abi:cxx11]<1>()", True),
        ("__global__ void __launch_bounds__(64) f<1>()", "void f<1>()", True),
        ("int a::f<1>()", "int b::a::f<1>()", False),
        ("int f<1>()", "f()", False),
    ],
)
def test_a_declaration_is_told_from_a_symbol_of_the_same_word(written, symbol, is_same):
    name = symbol_name(written)
    assert Pattern(name.parts, name.arguments, False).may_be(symbol_name(symbol), False) == is_same


def test_a_pruned_file_that_instantiates_through_a_macro_cannot_be_called(tmp_path):
    project = Project(tmp_path / "project")
    project.root.mkdir()
    files = FILES | {f"count_{n}.cpp": f'#include "k.h"\nINSTANTIATE({n})\n' for n in (1, 2)}
    files["kernshard.toml"] = (
        "[families.counts]\nsources = 'count_*.cpp'\nwhere = \"file.stem == 'count_1'\""
    )
    for name, text in files.items():
        (project.root / name).write_text(text)
    project.configure("-DKERNSHARD_GATE=OFF")
    output = project.build("--target", "bad", fails=True)
    assert re.findall(r"undefined reference to `(.*)`", output) == ["int demo::count<2>()"]
