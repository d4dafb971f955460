"""The one parser of compile commands."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernshard.driver.command import parse_command, spelled
from kernshard.driver.digests import Digests
from kernshard.driver.options import Role
from kernshard.gate.work import Describer


def parse(text, folder=Path(), **env):
    return parse_command(shlex.split(text), folder, env)


AS_BUILDS_WRITE_THEM = {
    "nvcc -forward-unknown-to-host-compiler -fPIC -MD -MT k.o -MF k.d -x cu -c k.cpp -o k.o": (
        0,
        "cu",
        "k.d",
    ),
    "sccache /opt/bin/nvcc --generate-dependencies-with-compile --dependency-output k.d "
    "-ccbin g++ -c -c k.cu -o k.o --compiler-options \"'-fPIC'\" -O3 -std=c++17 --threads 4 "
    "--expt-extended-lambda --ptxas-options=-v -gencode arch=compute_80,code=sm_80": (
        1,
        "cu",
        "k.d",
    ),
    "ccache cc -Ik.p -fdiagnostics-color=always -MD -MQ k.o -MF k.d -o k.o -c k.c": (1, "c", "k.d"),
    "x86_64-linux-gnu-g++-12 -B /env -Wp,-D_FORTIFY_SOURCE=2 -c k.cc -o k.o": (0, "c++", ""),
    "env CC=/usr/bin/gcc mpicxx -isystem /usr/include/c++ -x c++ -MMD -c k -ok.o": (
        2,
        "c++",
        "k.d",
    ),
    "python -I run.py clang++ -c k.cpp -o k.o": (3, "c++", ""),
    "wrapper -gencode=arch=compute_80,code=sm_80 --device-c k.cu --output-file k.o": (0, "cu", ""),
}
"""Each with the length of its launcher, its language and its depfile."""


@pytest.mark.parametrize(("text", "expected"), AS_BUILDS_WRITE_THEM.items(), ids=range(7))
def test_commands_as_builds_write_them(text, expected):
    launcher, language, depfile = expected
    command = parse(text)
    assert (len(command.launcher), command.language, command.depfile) == (
        launcher,
        language,
        depfile,
    )
    assert (command.is_understood, command.output, command.is_cuda) == (
        True,
        "k.o",
        language == "cu",
    )
    assert [*command.launcher, command.program, *spelled(command.options)] == shlex.split(text)


@pytest.mark.parametrize(
    "text",
    [
        "gcc k.c -o k",
        "gcc -c a.c b.c",
        "gcc -c k.S -o k.o",
        "gcc -c k.c -o /dev/null",
        "gcc -c k.c -o k.o @missing",
        "g++ -c k.cpp -o k.o -Xclang -load",
        "nvcc -c k.cpp -o k.o",
        "nvcc -c k.cu -o k.o -Xptxas -v,--apply-controls=file",
        "nvcc -c k.cu -o",
    ],
)
def test_what_is_not_one_known_compile_is_not_understood(text):
    assert not parse(text).is_understood


def test_nvccs_variables_are_read_once():
    command = parse("nvcc -c k.cu -arch sm_80 -arch=sm_90", NVCC_APPEND_FLAGS='-t4 -DA="1"')
    assert (command.threads(cores=8), command.variables) == (2, {})
    changed = command.with_options(command.lacking(Role.ARCHITECTURE))
    assert changed.words == ("nvcc", "-c", "k.cu", "-t4", '-DA="1"')
    assert changed.variables["NVCC_APPEND_FLAGS"] == ""


PIECES = ["a", "7", '"b c"', "'d'", "\\ ", '\\"', "\\\\", '""', "=", '"\\""', "#"]
DEFINES = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=4).map("".join), min_size=1, max_size=3
)


@settings(max_examples=60)
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("nvcc", marks=pytest.mark.cuda)])
@given(values=DEFINES, space=st.sampled_from([" ", "\r\n", "\t"]))
def test_an_options_file_means_what_it_does_to_the_compiler(
    tmp_path_factory, compiler, values, space
):
    folder = tmp_path_factory.getbasetemp()
    (folder / "flags").write_bytes(space.join(f"-DX={value}x" for value in values).encode())
    start = ["gcc", "-###", "@flags"]
    if compiler == "nvcc":
        start = [os.environ["CUDACXX"], "--dryrun", "-optf", "flags"]
    words = [*start, "-c", "-x", "c++", os.devnull]

    def defines(words):
        listing = subprocess.run(words, cwd=folder, capture_output=True, text=True).stderr
        last = [line for line in listing.splitlines() if "/dev/null" in line][-1:]
        return re.findall(r'-D "X=.*x"|fatal', "".join(last) or listing)

    read = spelled(parse_command(words, folder, {}).options)
    assert "flags" not in "".join(read)
    assert defines([words[0], *read]) == defines(words) != []


def test_options_differ_by_a_value_with_a_slash_and_not_by_the_checkout():
    def options(project, define):
        words = ["g++", define, f"-DROOT={project}", f"-I{project}", "-c", f"{project}/a.cpp"]
        describer = Describer(Path(project), Path("/build"), Digests())
        return describer.describe("compile", "a.cpp", "a.o", "lib", "/build", words, {}).options

    assert options("/one", "-DN=64/2") == options("/two", "-DN=64/2") != options("/one", "-DN=64/4")
