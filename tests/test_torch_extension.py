"""kernshard_add_torch_extension, with whichever build of PyTorch is installed."""

import importlib.util
import json
import re
import sys
import sysconfig
from pathlib import Path

import pytest
from support import Project, run

TORCH = importlib.util.find_spec("torch")
needs_torch = pytest.mark.skipif(
    not TORCH, reason="needs PyTorch, which is too large for the test extra"
)


def extension(folder, commands, files, languages="CXX"):
    project = Project(folder / "project")
    project.root.mkdir()
    start = f"""
        cmake_minimum_required(VERSION 3.25)
        project(demo LANGUAGES {languages})
        find_package(Kernshard CONFIG REQUIRED)
    """
    for name, text in {"CMakeLists.txt": start + commands, **files}.items():
        (project.root / name).write_text(text)
    return project


@needs_torch
def test_a_pybind11_binding_is_imported_from_its_wheel_and_called(tmp_path):
    commands = """
        set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
        kernshard_add_torch_extension(binding binding.cpp)
        install(TARGETS binding DESTINATION .)
    """
    files = {
        "pyproject.toml": """
            project = { name = "demo", version = "1" }
            tool.scikit-build.cmake.build-type = "None"
        """,
        # <torch/extension.h> would take several times as long to compile.
        "binding.cpp": """
            #include <c10/core/DeviceType.h>
            #include <pybind11/pybind11.h>
            extern PyTypeObject THPDtypeType;  // in torch_python
            PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
              module.def("is_dtype", [](pybind11::handle value) {
                return Py_TYPE(value.ptr()) == &THPDtypeType;
              });
              module.def("device", [] { return c10::DeviceTypeName(c10::kCPU); });
            }
        """,
    }
    project = extension(tmp_path, commands, files)
    project.wheel()
    site = project.unpacked()
    program = "import torch, binding; print(binding.is_dtype(torch.half), binding.device())"
    assert run(sys.executable, "-c", program, cwd=site).splitlines()[-1] == "True CPU"
    module = site / f"binding{sysconfig.get_config_var('EXT_SUFFIX')}"
    assert str(Path(TORCH.origin).parent) not in run("readelf", "--dynamic", module)


@needs_torch
@pytest.mark.cuda
def test_cuda_files_of_two_extensions_get_the_builds_targets_or_their_own(tmp_path):
    commands = """
        kernshard_add_torch_extension(first own.cu)
        kernshard_add_torch_extension(second NO_PYTHON own.cu)
        set_target_properties(second PROPERTIES CUDA_ARCHITECTURES 86-real)
    """
    project = extension(tmp_path, commands, {"own.cu": ""}, "CXX CUDA")
    options = (f"-DPython_EXECUTABLE={sys.executable}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    project.configure(*options, env={"TORCH_CUDA_ARCH_LIST": "8.0 9.0"})
    compiles = json.loads(project.built("compile_commands.json").read_text())
    cubins = [re.findall(r"\bsm_\w+", entry["command"]) for entry in compiles]
    assert cubins == [["sm_80", "sm_90"], ["sm_86"]]


def test_a_python_without_pytorch_is_named_with_the_ways_out(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    python = tmp_path / "bare/bin/python"
    project = extension(tmp_path, "kernshard_add_torch_extension(binding binding.cpp)", {})
    output = project.configure(f"-DPython_EXECUTABLE={python}", env={"PYTHONPATH": ""}, fails=True)
    assert (
        f"needs PyTorch, and {python} cannot import it: No module named 'torch' Install torch there"
    ) in " ".join(output.split())
