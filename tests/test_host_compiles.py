"""C and C++ files through the store, beside the compiler alone."""

import shutil

import pytest
from compiling import Folder
from hypothesis import given, settings
from hypothesis import strategies as st

from kernshard.driver.depfile import read_depfile
from kernshard.driver.scan import scan

COMPILE = ("-c", "a.cpp", "-o", "a.o")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "my projéct", tmp_path / "store")


@pytest.fixture(params=["g++", "clang++"])
def compiler(request):
    return shutil.which(request.param) or pytest.skip(f"needs {request.param} on PATH")


def both(folder, *words, **variables):
    """What the driver ran. Its object and messages must be the compiler's own."""
    ours = folder.driven(*words, **variables)
    made = ours.status or folder.read("a.o")
    plain = folder.plain(*words, **variables)
    assert (ours.status, ours.messages) == (plain.status, plain.messages)
    assert made == (plain.status or folder.read("a.o"))
    return ours.ran


def test_a_hit_brings_back_the_object_the_warning_and_the_depfile(tmp_path, compiler):
    for name, expected in (("first", ["host"]), ("else where", [])):
        folder = Folder(tmp_path / name, tmp_path / "store")
        header = folder.write("include/a.h", "inline int f() { int unused; return 1; }\n")
        source = folder.write("a.cpp", "#include <a.h>\nint g() { return f(); }\n")
        words = [compiler, "-Wall", "-O2", f"-I{header.parent}", "-MD", "-c", source, "-o", "a.o"]
        assert f"{header}:1:" in folder.driven(*words).messages
        assert str(header) in read_depfile(folder.path / "a.d")
        folder.store.trim(0) if expected else None
        assert both(folder, *words) == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("const char* name = __FILE__;", []),
        ("const char* name() { return __builtin_FILE(); }", []),
        ("const char* name() { return [] { return __PRETTY_FUNCTION__; }(); }", []),
        ("int one() { return 1; }", ["-g"]),
        ("int twice(int n) { return n + n; }", ["-fsanitize=undefined"]),
    ],
)
def test_a_path_that_reaches_the_object_is_that_of_this_checkout(tmp_path, compiler, text, options):
    for name in ("first", "second"):
        folder = Folder(tmp_path / name, tmp_path / "store")
        both(folder, compiler, *options, "-c", folder.write("a.cpp", text), "-o", "a.o")


@pytest.mark.parametrize(
    ("text", "file", "values"),
    [
        ('asm(".incbin \\"blob\\"");', "blob", ("1", "2")),
        ('asm(".include \\"more.s\\"");', "more.s", (".byte 1\n", ".byte 2\n")),
        ('#if __has_include("new.h")\nint found;\n#endif\n', "new.h", (None, "")),
        (
            "#include <stddef.h>\n#ifdef HIDING\nint hidden;\n#endif\n",
            "stddef.h",
            (None, "#define HIDING"),
        ),
        (
            '#include "n.h"\n#pragma pack(N)\nstruct S { char a; int b; };\nint size = sizeof(S);',
            "n.h",
            ("#define N 1", "#define N 4"),
        ),
        (
            'void f(int n, int* p) { switch (n) { case 1: ++*p;\n#include "c.h"\n} }',
            "c.h",
            ("/* fall through */ case 2: ++*p;", "/* other words! */ case 2: ++*p;"),
        ),
    ],
)
def test_what_the_preprocessed_text_hides_still_counts(folder, compiler, text, file, values):
    folder.write("a.cpp", text)
    for value in values:
        if value is not None:
            folder.write(file, value)
        assert both(folder, compiler, "-I.", "-Wextra", *COMPILE)


def test_a_macro_in_a_pragma_counts_when_it_comes_from_the_command(folder, compiler):
    folder.write("a.cpp", "#pragma pack(N)\nstruct S { char a; int b; };\nint size = sizeof(S);\n")
    assert [both(folder, compiler, f"-DN={n}", *COMPILE) for n in (1, 4, 1)] == [
        ["host"],
        ["host"],
        [],
    ]


def test_a_wrapper_is_judged_by_what_it_runs(folder, compiler):
    wrapper = folder.write("mpicxx", f'#!/bin/sh\nexec {compiler} $MORE "$@"\n')
    folder.write("a.cpp", "int sum(int n) { int s = V; while (n) s += n--; return s; }")
    flags = ["-DV=1", "-DV=2", "-DV=2 -O2", "-DV=2 -O2 -g", "-DV=2 -O2"]
    ran = [both(folder, wrapper, *COMPILE, MORE=more) for more in flags]
    assert ran == [["host"]] * 4 + [[]]
    assert folder.driven(wrapper, *COMPILE, MORE="-DV=2 --coverage").ran == ["whole"]


def test_another_assembler_on_the_path_is_another_tool(folder):
    folder.write("a.cpp", "int a;")
    path = f"{folder.path}/bin:/usr/bin:/bin"
    for symbol in ("one", "two"):
        folder.write("bin/as", f'#!/bin/sh\nexec {shutil.which("as")} --defsym {symbol}=1 "$@"\n')
        assert both(folder, "g++", *COMPILE, PATH=path) == ["host"]
        assert symbol.encode() in folder.read("a.o")


def test_a_precompiled_header_that_gcc_finds_by_itself_is_not_stored(folder):
    folder.write("a.cpp", '#include "h.h"\nint value = V;')
    for value in (1, 2):
        folder.write("other.h", f"constexpr int V = {value};")
        folder.write("h.h", "constexpr int V = 0;")
        folder.plain("g++", "-x", "c++-header", "other.h", "-o", "h.h.gch")
        assert both(folder, "g++", *COMPILE) == ["host"]


@pytest.mark.parametrize("option", ["-fprofile-use", "-gsplit-dwarf", "-Wa,-al", "-save-temps"])
def test_an_unknown_option_makes_a_command_run_whole(folder, option):
    folder.write("a.cpp", "int a;")
    assert folder.driven("g++", option, *COMPILE).ran == ["whole"]


@pytest.mark.parametrize("text", ["#error stop", "int a = b;"])
def test_an_error_is_the_compilers_own(folder, compiler, text):
    folder.write("a.cpp", text)
    assert both(folder, compiler, *COMPILE)


@pytest.mark.parametrize("saved", ["base/v.h", "early/v.h"])
def test_a_file_that_is_saved_during_a_compile_poisons_nothing(folder, saved):
    folder.write("a.cpp", "#include <v.h>\nint value = V;")
    folder.write("base/v.h", "#define V 1")
    words = ["g++", "-Iearly", "-Ibase", "-MD", *COMPILE]
    folder.after_step = lambda step: (
        step.tool == "preprocess" and folder.write(saved, "#define V 2")
    )
    folder.driven(*words)
    folder.after_step = lambda _: None
    (folder.path / saved).unlink()
    folder.write("base/v.h", "#define V 1")
    assert both(folder, *words) == ["host"]


LINES = st.lists(
    st.sampled_from(["int a;", "#pragma pack(1)", '#include "s.h"', "S(b)"]), max_size=6
)
GAPS = st.sampled_from(["", "\n", "// note\n", "\n" * 7, "\n" * 30, "/*\n\n*/\n"])


def tokens_of(folder, text):
    folder.write("s.h", "#pragma GCC system_header\n#define S(x) extern int x;\n")
    folder.write("a.cpp", text)
    assert folder.plain("g++", "-E", "a.cpp", "-o", "a.ii").status == 0
    return scan(folder.read("a.ii")).tokens


@settings(max_examples=40)
@given(LINES, st.data())
def test_comments_between_lines_change_no_tokens_and_any_other_line_does(
    tmp_path_factory, lines, data
):
    base = tmp_path_factory.getbasetemp()
    folder = Folder(base / "tokens", base / "tokens store")
    plain = tokens_of(folder, "".join(f"{line}\n" for line in lines))
    assert tokens_of(folder, "".join(f"{data.draw(GAPS)}{line}\n" for line in lines)) == plain
    assert tokens_of(folder, "".join(f"{line}\n" for line in [*lines, "int c;"])) != plain


@pytest.mark.parametrize("inside", ["\n", '# 7 "a.cpp"\n'])
def test_lines_in_a_raw_string_are_tokens(folder, inside):
    texts = [f'auto r = "R"(1); auto s = R"x(\n{lines})x";\n' for lines in ("", inside)]
    assert tokens_of(folder, texts[0]) != tokens_of(folder, texts[1])
