"""Families for projects that keep their own dispatch, options, and other backends."""

import ctypes
import re
from pathlib import Path

import pytest
from support import kernshard, run

from kernshard.core.arch import parse_targets
from kernshard.core.cpp import as_extern
from kernshard.core.errors import KernshardError
from kernshard.shards.plan import make_plan
from kernshard.spec import read_spec
from kernshard.spec.family_reader import read_family

CALL = "  return sum *"
SETUP = """
import subprocess, sys
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class WithCMake(build_ext):
    def run(self):
        root = subprocess.getoutput(f"{sys.executable} -m kernshard cmake-dir")
        subprocess.check_call(["cmake", "-B", self.build_temp, f"-DKernshard_ROOT={root}"])
        subprocess.check_call(["cmake", "--build", self.build_temp])
        subprocess.check_call(["cmake", "--install", self.build_temp, "--prefix", self.build_lib])

setup(packages=[], ext_modules=[Extension("module", [])], cmdclass={"build_ext": WithCMake})
"""


@pytest.mark.network
def test_plain_scikit_build_core_builds_with_options_and_leaves_a_report(package, wheelhouse):
    project = package("own_dispatch")
    project.pip_wheel("--config-settings=cmake.define.SIZES=1,3", wheelhouse=wheelhouse)
    module = project.unpacked() / "libmodule.so"
    assert ctypes.PyDLL(module).total() == (1 + 3) * (1 + 8)
    assert "demo" not in run("nm", "-DC", module)  # hidden, as the project asked
    assert "sizes" in {job.family for job in project.report().jobs}


@pytest.mark.network
def test_a_project_that_keeps_setuptools_uses_the_cmake_commands(package, wheelhouse):
    project = package("own_dispatch")
    project.edit("pyproject.toml", '"scikit-build-core"', '"setuptools", "cmake"')
    project.edit("pyproject.toml", "scikit_build_core.build", "setuptools.build_meta")
    (project.root / "setup.py").write_text(SETUP)
    project.pip_wheel(wheelhouse=wheelhouse)
    assert ctypes.PyDLL(project.unpacked() / "libmodule.so").total() == (1 + 2) * (1 + 8)
    assert project.report().status == "succeeded"
    assert "sizes: CPU time" in kernshard("tune", project.root)


@pytest.mark.parametrize(
    ("generator", "headers"),
    [("Ninja", "size.h"), ("Unix Makefiles", "size.h"), ("Ninja", "size_impl.h")],
)
def test_calling_a_pruned_key_fails_to_link_a_module(package, generator, headers):
    project = package("own_dispatch", "my projéct")
    project.edit("pyproject.toml", '["src/size.h"]', f'["src/{headers}"]')
    project.edit("src/module.cpp", CALL, f"  sum += demo::size<char, 3>();\n{CALL}")
    project.edit("CMakeLists.txt", "PRESET hidden", "PRESET default")
    project.configure(generator=generator)
    assert (
        "libmodule.so: undefined reference to `int demo::size<char, 3>()`\n"
        "  The family sizes has 4 of its 6 keys, where count in SIZES."
    ) in project.build(fails=True)
    assert not list(project.build_dir.rglob("libmodule.so"))

    project.configure("-DSIZES=1;3", generator=generator)
    project.build()
    assert ctypes.PyDLL(project.built("libmodule.so")).total() == (1 + 3) * (1 + 8) + 3


def test_a_pruned_plain_function_fails_too_even_if_nothing_is_built(package):
    project = package("own_dispatch")
    text = "template int demo::size<{{ type }}, {{ count }}>()"
    project.edit("pyproject.toml", text, "int size_{{ count }}() { return {{ count }}; }")
    project.edit("src/module.cpp", CALL, f"  sum += size_3();\n{CALL}")
    project.edit("src/module.cpp", "// As in", "int size_3();\n// As in")
    project.configure("-DSIZES=")
    assert "undefined reference to `size_3()`" in project.build(fails=True)


def test_a_dispatch_log_says_nothing_of_a_family_without_a_dispatch(package, tmp_path):
    project = package("own_dispatch")
    (tmp_path / "calls.log").write_text("other: n=1\n")
    assert (
        project.plan(env={"KERNSHARD_ONLY_CALLED": str(tmp_path / "calls.log")}) == project.plan()
    )


@pytest.mark.parametrize(
    ("text", "extern"),
    [
        ("template void f<1>(int);", "extern template void f<1>(int);"),
        (
            "namespace n { template struct A<1>; /* ; */ template int g<';'>(); }",
            "namespace n { extern template struct A<1>; /* ; */ extern template int g<';'>(); }",
        ),
        ("template <> void f<1>() {}", None),
        ("DECLARE(1);", None),
        ("#if A\ntemplate void f<1>();\n#endif", None),
    ],
)
def test_extern_declarations_are_made_only_of_explicit_instantiations(text, extern):
    assert as_extern(text) == extern


def test_equal_text_with_different_images_is_refused():
    table = {
        "definitions": "<k.h>",
        "instantiate": "template void f<1>();",
        "axes": {"gpu": [80, 90]},
        "where": "gpu == target",
    }
    with pytest.raises(KernshardError, match=r"\(gpu=80\) and \(gpu=90\) have the same text"):
        make_plan([read_family("f", table, Path(), "f")], parse_targets("80;90"), 1)


@pytest.mark.parametrize(
    ("default", "given", "value"),
    [
        *(("true", word, False) for word in ("OFF", "no", "0", "", "Lib-NOTFOUND")),
        *(("false", word, True) for word in ("ON", "Yes", "1", " true ")),
        ("1", "64", 64),
        ("1", "many", "options.X: CMake has 'many', where the default calls for an integer"),
        ("'a'", "b;c", "b;c"),
        ("[1]", "64;;128, 256", (64, 128, 256)),
        ("['f16']", "f16 bf16", ("f16", "bf16")),
        ("0.5", "1", "options.X: cannot use 0.5"),
    ],
)
def test_an_option_is_read_as_the_type_of_its_default(tmp_path, default, given, value):
    (tmp_path / "kernshard.toml").write_text(f"options.X = {default}")
    try:
        assert read_spec(tmp_path / "kernshard.toml", {}, {"X": given}).options == {"X": value}
    except KernshardError as error:
        assert re.search(re.escape(value), str(error))
