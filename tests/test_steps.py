"""CUDA files compiled in steps, beside nvcc. CUDACXX names the nvcc to try."""

import os
import re
import shutil

import pytest
from compiling import Folder, device_code, host_code

from kernshard.driver.depfile import read_depfile

pytestmark = pytest.mark.cuda
TIER_80 = "-gencode=arch=compute_80,code=[sm_80,compute_80]"
TIER_90 = "-gencode=arch=compute_90a,code=sm_90a"
ALL = ["cicc compute_80", "cudafe++", "fatbinary", "host", "ptxas sm_80"]
HEADER = """#pragma once
namespace { __global__ void hidden(int* out) { *out += 1; } }
static __constant__ int table[2] = {3, 4};
template <int N> __global__ void fill(int* out) {
  out[threadIdx.x] = N * table[threadIdx.x] + VALUE;
}
template <int N> void launch(int* out) {
  fill<N><<<1, 2>>>(out);
  hidden<<<1, 1>>>(out);
}
"""
# With no function of its own, nvcc names what is private after its process number.
SOURCE = '#include "k.cuh"\ntemplate void launch<7>(int*);\n'


def checkout(tmp_path, name):
    folder = Folder(tmp_path / name, tmp_path / "store")
    folder.write("k.cuh", HEADER)
    folder.write("k.cu", SOURCE)
    return folder


@pytest.fixture
def folder(tmp_path):
    return checkout(tmp_path, "my projéct")


def nvcc(folder, *options, output="k.o"):
    source = folder.path / "k.cu"
    return [os.environ["CUDACXX"], "-DVALUE=5", TIER_80, *options, "-c", source, "-o", output]


def assert_equals_nvccs(folder, *options, **variables):
    assert folder.plain(*nvcc(folder, *options, output="plain.o"), **variables).status == 0
    ours, plain = folder.path / "k.o", folder.path / "plain.o"
    assert device_code(ours) == device_code(plain)
    assert host_code(ours) == host_code(plain)
    assert "fill" in device_code(ours)


@pytest.mark.parametrize(
    "options",
    [
        ["-O3", TIER_90, "--threads", "2", "-Xcompiler", "-fPIC,-Wall", "--use_fast_math"],
        ["-lineinfo"],
        ["--compiler-options", "'-fPIC'", "-c"],  # as PyTorch writes them
        ["-gencode=arch=compute_86,code=compute_86"],  # for which ptxas writes nothing
        ["-G", "-g"],
        ["-dc", "--frandom-seed=1"],  # or nvcc's names differ in length from run to run
        ["--options-file", "flags"],
        ["-ccbin", "clang++"],
    ],
    ids=lambda options: options[0],
)
def test_the_machine_code_and_the_host_code_are_nvccs_own(folder, options):
    if "clang++" in options and not shutil.which("clang++"):
        pytest.skip("needs clang++ on PATH")
    folder.write("flags", "-UVALUE2 \"-DSPACED=a b\" -DQUOTED='7' --maxrregcount 32\n")
    folder.edit("k.cuh", "#pragma once", "#ifdef QUOTED\nstatic_assert(QUOTED == 55);\n#endif")
    folder.edit("k.cu", "template", "void start(int* out) { launch<8>(out); }\ntemplate")
    assert set(folder.driven(*nvcc(folder, *options)).ran) >= set(ALL)
    assert_equals_nvccs(folder, *options)
    made = folder.read("k.o")
    (folder.path / "k.o").unlink()
    assert folder.driven(*nvcc(folder, *options)).ran == []
    assert folder.read("k.o") == made
    assert {file.name for file in folder.path.iterdir()} == {
        "k.cuh",
        "k.cu",
        "flags",
        "k.o",
        "plain.o",
    }


def test_each_edit_runs_only_the_steps_that_it_reaches(folder, tmp_path):
    assert folder.driven(*nvcc(folder)).ran == ALL
    elsewhere = checkout(tmp_path, "a/deeper one")
    assert elsewhere.driven(*nvcc(elsewhere)).ran == []

    folder.edit(
        "k.cuh", "static __constant__", "/*" + "\n" * 20 + "*/\n\n// a comment\nstatic __constant__"
    )
    assert folder.driven(*nvcc(folder)).ran == []
    folder.edit("k.cuh", "<<<1, 2>>>", "<<<2, 2>>>")
    assert folder.driven(*nvcc(folder)).ran == ["cicc compute_80", "cudafe++", "host"]
    more = "-gencode=arch=compute_80,code=sm_86"
    assert folder.driven(*nvcc(folder, more)).ran == ["fatbinary", "host", "ptxas sm_86"]
    folder.edit("k.cuh", "+ VALUE", "- VALUE")
    assert folder.driven(*nvcc(folder)).ran == ALL
    reused = folder.read("k.o")
    folder.store.trim(0)
    assert folder.driven(*nvcc(folder)).ran == ALL
    assert folder.read("k.o") == reused


@pytest.mark.parametrize(
    ("options", "value"), [(["-lineinfo"], "VALUE"), ([], "__LINE__"), ([], "__builtin_LINE()")]
)
def test_a_comment_counts_where_line_numbers_reach_the_output(folder, options, value):
    folder.edit("k.cuh", "VALUE", value)
    folder.edit("k.cu", "template", "void start(int*) {}\ntemplate")
    folder.driven(*nvcc(folder, *options))
    folder.edit("k.cuh", "static", "// a comment\nstatic")
    assert "cicc compute_80" in folder.driven(*nvcc(folder, *options)).ran
    assert_equals_nvccs(folder, *options)


def test_a_line_table_has_the_date_that_its_source_has_now(tmp_path):
    folder = checkout(tmp_path, "project")
    folder.driven(*nvcc(folder, "-lineinfo"))
    os.utime(folder.path / "k.cuh", (0, 10**9))
    ran = folder.driven(*nvcc(folder, "-lineinfo")).ran
    assert ("ptxas sm_80" in ran, "cicc compute_80" in ran) == (True, False)


def test_warnings_and_the_depfile_are_those_of_now_and_here(folder, tmp_path):
    options = ["-MD", "-MT", "k.o", "-MF", "k.d", "-Xptxas", "-v,--warn-on-spills"]
    elsewhere = checkout(tmp_path, "else where")
    for each in (folder, elsewhere):
        each.edit("k.cuh", "*out += 1;", "int unused; *out += 1;")
    folder.driven(*nvcc(folder, *options))
    for edit, ran in (("", False), ("\n// a comment\n", True)):
        elsewhere.edit("k.cuh", "namespace", f"{edit}namespace")
        ours = elsewhere.driven(*nvcc(elsewhere, *options))
        needs = read_depfile(elsewhere.path / "k.d")
        plain = elsewhere.plain(*nvcc(elsewhere, *options))
        warnings = [o.messages.partition("ptxas info")[0] for o in (ours, plain)]
        assert (bool(ours.ran), warnings[0]) == (ran, warnings[1])
        assert f"{elsewhere.path}/k.cuh({2 + edit.count(chr(10))}): warning" in ours.messages
        assert ours.messages.count("registers") == 2
        assert set(needs) == set(read_depfile(elsewhere.path / "k.d"))


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++ on PATH")
def test_a_warning_about_a_kernels_stub_has_the_line_of_now(folder):
    folder.write("k.cu", "__global__ void undeclared(int* out) { *out = VALUE; }\n")
    words = nvcc(folder, "-ccbin=clang++", "-Xcompiler=-Wreserved-identifier")
    folder.driven(*words)
    folder.edit("k.cu", "__global__", "\n\n\n__global__")
    again = folder.driven(*words)
    messages = again.messages
    assert "cicc compute_80" in again.ran
    assert re.findall(r"/k.cu:(\d+):.*'__cuda_0'", messages) == ["4"]


@pytest.mark.parametrize(
    "mistake", ["#error stop", "int x = y;", '__global__ void f() { asm("bad;"); }']
)
def test_an_error_reads_as_nvccs_and_leaves_no_object(folder, mistake):
    folder.write("k.cu", f"{mistake}\n")
    ours, plain = folder.driven(*nvcc(folder)), folder.plain(*nvcc(folder))
    assert ours.status == plain.status != 0
    assert ours.messages.rpartition(".ptx")[2] == plain.messages.rpartition(".ptx")[2] != ""
    assert sorted(file.name for file in folder.path.iterdir()) == ["k.cu", "k.cuh"]


def test_one_file_built_twice_keeps_its_private_kernels_apart(folder):
    folder.write("k.cu", '#include "k.cuh"\ntemplate void launch<VALUE>(int*);\n')
    folder.driven(*nvcc(folder, output="one.o"))
    folder.driven(*(str(w).replace("VALUE=5", "VALUE=6") for w in nvcc(folder, output="two.o")))
    assert folder.plain("ld", "-r", "one.o", "two.o").status == 0


@pytest.mark.parametrize("options", [["--keep"], ["-Xcompiler", "-fstack-usage"], ['-DA="$HOME"']])
def test_a_command_that_is_not_understood_runs_whole(folder, options):
    folder.write("k.cu", "")
    assert folder.driven(*nvcc(folder, *options)).ran == ["whole"]
    assert not list(folder.store.folder.iterdir())
