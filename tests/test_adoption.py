"""Ways to take Kernshard up: the README, the examples, and projects with their own dispatch."""

import importlib.util
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, Project, built_images, kernshard, run
from test_gemm_templates import snippet
from test_tiers import verify

from kernshard.cli.verify.machine_code import Cuobjdump

pytestmark = pytest.mark.cuda
TARGETS = "80-real;90"


def example(name, folder):
    return Project(shutil.copytree(ROOT / "examples" / name, folder))


def machine_code(project):
    return Cuobjdump.find(None).instructions(project.built("libstencil.so"))


def test_the_readmes_project_builds_and_its_call_is_answered(tmp_path):
    project = Project(tmp_path / "demo")
    files = {
        "pyproject.toml": snippet("README.md", "toml"),
        "CMakeLists.txt": snippet("README.md", "cmake"),
        "src/ext.cpp": snippet("README.md", "cpp")
        + """
            #include <cstdio>
            #include <exception>
            extern "C" void attempt() {
              try { multiply({}, nullptr); } catch (std::exception& e) { std::puts(e.what()); }
            }
        """,
        "src/gemm_args.h": "#pragma once\nnamespace demo { struct GemmArgs {}; }",
        "src/gemm.cuh": """
            #include <cutlass/bfloat16.h>
            #include <cutlass/half.h>
            #include "gemm_args.h"
            namespace demo {
            template <class T, int Tile, int Stages> void gemm(const GemmArgs&, cudaStream_t) {}
            }
        """,
    }
    (project.root / "src").mkdir(parents=True)
    for name, text in files.items():
        (project.root / name).write_text(text)
    project.wheel({"CMAKE_CUDA_ARCHITECTURES": "80-real", "KERNSHARD_JOBS": "1"})
    [module] = project.unpacked().glob("demo/_ext.*.so")
    program = f"import ctypes; ctypes.CDLL({str(module)!r}).attempt()"
    output = run(sys.executable, "-c", program, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "no kernel for dtype=f16, tile=64, stages=3 with no usable device" in output


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    project = example("migration", tmp_path_factory.mktemp("migration") / "after")
    project.configure(f"-DCMAKE_CUDA_ARCHITECTURES={TARGETS}", "-DCMAKE_BUILD_TYPE=Release")
    project.build()
    return project


def test_the_migrated_example_has_the_machine_code_that_it_had_before(migrated, tmp_path):
    before = example("migration", tmp_path / "before")
    text = (before.root / "CMakeLists.txt").read_text()
    (before.root / "CMakeLists.txt").write_text(text.partition("# All that Kernshard")[0])
    before.configure(f"-DCMAKE_CUDA_ARCHITECTURES={TARGETS}", "-DCMAKE_BUILD_TYPE=Release")
    before.build("--target", "stencil")
    assert len(machine_code(before)) == 4
    assert machine_code(migrated) == machine_code(before)
    assert built_images(migrated.built("libstencil.so")) == {
        "sm_80": 1,
        "sm_90": 1,
        "compute_80": 1,
    }
    assert built_images(migrated.built("demo"))["compute_90"] == 1
    assert run(migrated.built("demo"), env={"CUDA_VISIBLE_DEVICES": ""}) == "no GPU\n"


@pytest.mark.gpu
def test_the_migrated_example_runs(migrated):
    assert run(migrated.built("demo")) == "3 6 9 12 9\n6 10 15 14 12\n"


def test_the_guide_shows_the_examples_own_lines():
    guide = (ROOT / "docs/migration.md").read_text()
    spec = (ROOT / "examples/migration/kernshard.toml").read_text().splitlines()[1:]
    cmake = (ROOT / "examples/migration/CMakeLists.txt").read_text().splitlines()[-2:]
    assert [line for line in spec + cmake if line not in guide] == []


def test_the_guides_last_step_builds_the_same_kernels_without_the_files(migrated, tmp_path):
    project = example("migration", tmp_path / "project")
    shutil.rmtree(project.root / "src/instances")
    last = (ROOT / "docs/migration.md").read_text().rpartition("```toml\n")[2].partition("```")[0]
    spec = (project.root / "kernshard.toml").read_text()
    spec = re.sub(r"^(sources|where|shard-size) .*\n", "", spec, flags=re.M)
    (project.root / "kernshard.toml").write_text(spec + last)
    project.configure(f"-DCMAKE_CUDA_ARCHITECTURES={TARGETS}", "-DCMAKE_BUILD_TYPE=Release")
    project.build("--target", "stencil")
    assert machine_code(project) == machine_code(migrated)


def tiered_files(package, kinds):
    project = package("tiered")
    spec = (project.root / "pyproject.toml").read_text().partition("definitions")[0]
    (project.root / "pyproject.toml").write_text(f'{spec}sources = "src/*.cu"\ntiers = ["75"]\n')
    for kind in kinds:
        text = f'#include "cases.cuh"\ntemplate void {kind}::launch<1>(int*);\n'
        (project.root / f"src/{kind}.cu").write_text(text)
    return project


def test_verify_catches_a_tier_that_changes_a_file(package):
    project = tiered_files(package, ["same", "constant", "trap", "host_list"])
    kernels = verify(project, "--archs", "86-real")["kernels"]
    assert {Path(k["key"]["file"]).stem: (k["verdict"], k["fault"]) for k in kernels} == {
        "same": ("identical", None),
        "constant": ("constants only", None),
        "trap": ("different", "the kernel only traps"),
        "host_list": ("identical", "the host code depends on the tiers (__CUDA_ARCH_LIST__)"),
    }


def test_verify_compares_a_target_with_a_suffix_with_its_own_code(package):
    project = tiered_files(package, [])
    project.edit("pyproject.toml", '["75"]', '["90"]')
    (project.root / "src/feature.cu").write_text("""
        __global__ void kernel(int* out) {
        #ifdef __CUDA_ARCH_FEAT_SM90_ALL
          out[1] = 1;
        #endif
          out[0] = 2;
        }
    """)
    assert [k["verdict"] for k in verify(project, "--archs", "90a-real")["kernels"]] == [
        "different"
    ]


def test_tune_proposes_no_tier_that_changes_a_file(package):
    project = tiered_files(package, ["same", "host_list"])
    output = kernshard("tune", project.root, "--archs", "75-real;86-real")
    assert re.search(r"75 \(in the spec\) .* 1 key on 75, 86", output)
    assert 'tiers = ["75", "86"]' in output


@pytest.fixture(scope="module")
def own_dispatch(tmp_path_factory):
    """Two shards with different tiers and a file of the target's own share one launcher."""
    project = Project(tmp_path_factory.mktemp("own") / "project")
    project.root.mkdir()
    files = {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.25)
            project(own LANGUAGES CXX CUDA)
            add_executable(app main.cu)
            find_package(Kernshard CONFIG REQUIRED)
            kernshard_add_shards(app)
        """,
        "kernshard.toml": """
            [families.ask]
            definitions = "ask.cuh"
            instantiate = "template Answer ask<{{ n }}>();"
            axes.n = [75, 80]
            tiers = [75, 80]
            tiers-may-change = "ask.cuh"
            where = "tier == n"
        """,
        "ask.cuh": """
            struct Answer { int host, device; };
            template <int> __global__ void tell(int* arch) {
            #ifdef __CUDA_ARCH__
              *arch = __CUDA_ARCH__;
            #endif
            }
            inline Answer shared() {
              int* arch;
              if (cudaMallocManaged(&arch, sizeof(int))) return {__CUDA_ARCH_LIST__, 0};
              tell<0><<<1, 1>>>(arch);
              cudaDeviceSynchronize();
              return {__CUDA_ARCH_LIST__, *arch};
            }
            template <int> Answer ask() { return shared(); }
        """,
        "main.cu": """
            #include <cstdio>
            #include <initializer_list>
            #include "ask.cuh"
            extern template Answer ask<75>();
            extern template Answer ask<80>();
            int main() {
              for (Answer a : {ask<75>(), ask<80>(), shared()}) printf("%d %d, ", a.host, a.device);
            }
        """,
    }
    for name, text in files.items():
        (project.root / name).write_text(text)
    project.configure("-DCMAKE_CUDA_ARCHITECTURES=90-real", "-DCMAKE_BUILD_TYPE=Debug")
    project.build()
    return project


def test_exported_shards_and_the_targets_own_file_each_keep_their_launcher(own_dispatch):
    output = run(own_dispatch.built("app"), env={"CUDA_VISIBLE_DEVICES": ""})
    assert output == "750 0, 800 0, 900 0, "


@pytest.mark.gpu
def test_exported_shards_and_the_targets_own_file_each_run_their_own_image(own_dispatch):
    assert run(own_dispatch.built("app")) == "750 750, 800 800, 900 900, "


def test_verify_and_tune_take_an_instantiate_family_without_packaging(own_dispatch):
    result = verify(own_dispatch, "--archs", "80-real")
    assert [(k["key"]["n"], k["verdict"]) for k in result["kernels"]] == [
        (75, "constants only"),
        (80, "identical"),
    ]
    assert "none are proposed" in kernshard("tune", own_dispatch.root, "--archs", "80-real")


@pytest.fixture(scope="module")
def torch_site(tmp_path_factory):
    torch = importlib.util.find_spec("torch")
    if not torch or not Path(torch.origin).with_name("lib").joinpath("libtorch_cuda.so").exists():
        pytest.skip("needs a CUDA build of PyTorch, which is too large for the test extra")
    project = example("pytorch", tmp_path_factory.mktemp("pytorch") / "project")
    project.pip_wheel(env={"TORCH_CUDA_ARCH_LIST": "7.5 9.0+PTX", "KERNSHARD_JOBS": "1"})
    return project.unpacked()


def test_a_pytorch_extension_has_the_planned_images_and_none_of_torchs(torch_site):
    images = built_images(torch_site / "torch_scale/liboperators.so")
    assert images == {"sm_75": 1, "sm_90": 2, "compute_75": 2}
    program = "import torch_scale; print(len(torch_scale.built()))"
    assert run(sys.executable, "-c", program, cwd=torch_site).splitlines()[-1] == "6"


@pytest.mark.gpu
def test_the_pytorch_extension_computes(torch_site):
    program = """if True:
        import torch, torch_scale
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            for size in (0, 1000, 100_001):
                x = torch.randn(size, device="cuda").to(dtype)
                print(torch.equal(torch_scale.scale(x, 0.5), x * 0.5), end=" ")
    """
    assert run(sys.executable, "-c", program, cwd=torch_site).endswith("True " * 9)
