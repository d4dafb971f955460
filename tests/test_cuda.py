"""CUDA families under real CMake and nvcc: images, isolation and dispatch."""

import os
import shutil

import pytest
from support import GENERATORS, ROOT, Project, built_images, kernshard, planned_images, run

pytestmark = pytest.mark.cuda
FOR_90 = "-DCMAKE_CUDA_ARCHITECTURES=90"
ROUTES = ["direct", "virtual", "pointer"]


@pytest.fixture(scope="module", params=["Debug", "Release"])
def images(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images") / "my projéct"
    project = Project(shutil.copytree(ROOT / "tests/packages/images", folder))
    project.configure(FOR_90, f"-DCMAKE_BUILD_TYPE={request.param}", env={"KERNSHARD_JOBS": "2"})
    project.build()
    return project


def expected_calls(launched):
    rows = [(tier, route) for tier in (75, 80) for route in ROUTES]
    return [
        f"{tier} {route} {tier}0 {tier * 10 * launched} {calls}"
        for calls, (tier, route) in enumerate(rows, 1)
    ]


def test_shards_keep_their_own_launchers_and_share_their_variables(images):
    lines = run(images.built("pretend"), "call").splitlines()
    assert [line for line in lines if not line.startswith("probe")] == expected_calls(False)


@pytest.mark.gpu
def test_shards_that_share_a_launcher_each_run_their_own_image(images):
    assert run(images.built("app"), "launch").splitlines() == expected_calls(True)


@pytest.mark.gpu
def test_the_runtime_decides_which_images_run(package):
    project = package("images")
    project.configure("-DCMAKE_CUDA_ARCHITECTURES=75-real;80-virtual")
    project.build()
    assert len(run(project.built("app"), "launch").splitlines()) == 6

    project.configure("-DCMAKE_CUDA_ARCHITECTURES=75-real")
    project.build()
    output = run(project.built("app"), "available", "get", 75)
    assert output.startswith("available 0\nkernels::report: no kernel for written_for=75")
    assert " on device 0 (NVIDIA " in output
    assert "built as sm_75, and loading it gave: no kernel image" in output


def test_each_shard_is_probed_once_a_device_unless_the_failure_may_pass(images):
    steps = [word for device in (0, 1, 0, 1, 2, 2) for word in ("device", device, "available")]
    lines = run(images.built("pretend"), *steps).splitlines()
    assert [int(line[10:]) for line in lines if "available" in line] == [6, 0, 6, 0, 5, 6]
    assert [int(line[6:]) for line in lines if "probe" in line] == [0, 0, 1, 1, 2, 2, 2]


def test_without_a_device_nothing_is_available_and_get_says_why(images):
    output = run(images.built("app"), "available", "get", 80, env={"CUDA_VISIBLE_DEVICES": ""})
    assert output.startswith(
        "available 0\nkernels::report: no kernel for written_for=80, route=virtual "
        "with no usable device ("
    )
    assert "built as sm_90, compute_80. 6 of 6 keys were built for targets 90" in output


def test_arch_define_tells_tiers_and_targets(images):
    assert run(images.built("app"), "macros") == "1101\n"


@pytest.mark.parametrize("generator", GENERATORS)
def test_only_planned_gencodes_reach_a_shard(package, generator):
    project = package("images")
    project.edit(
        "CMakeLists.txt",
        "# before the library",
        "set(CMAKE_CUDA_ARCHITECTURES OFF)\n"
        'string(APPEND CMAKE_CUDA_FLAGS " -gencode arch=compute_86,code=sm_86")\n'
        "add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--options-file=${CMAKE_SOURCE_DIR}/more>)",
    )
    (project.root / "more").write_text("--generate-code=arch=compute_87,code=sm_87")
    project.edit(
        "CMakeLists.txt",
        "# after the library",
        "set_target_properties(kernels PROPERTIES CUDA_COMPILER_LAUNCHER ${CMAKE_SOURCE_DIR}/log)",
    )
    (project.root / "log").write_text('#!/bin/sh\necho "through the launcher"\nexec "$@"\n')
    (project.root / "log").chmod(0o755)
    project.configure("-DCMAKE_CUDA_ARCHITECTURES=80-real;90", generator=generator)
    output = project.build(env={"NVCC_APPEND_FLAGS": "-arch=sm_89"})
    plan = project.configured_plan()
    assert plan == project.plan("--archs", "80-real;90")
    assert built_images(project.built("app")) == planned_images(plan)
    assert set(planned_images(plan)) == {"sm_80", "sm_90", "compute_75", "compute_80"}
    assert output.count("through the launcher") == len(plan["shards"])


@pytest.fixture(scope="module")
def launched_elsewhere(tmp_path_factory):
    """In CUDA 13 a `__global__` template cannot be launched from a file that lacks its body."""
    project = Project(tmp_path_factory.mktemp("elsewhere"))
    files = {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.25)
            project(elsewhere LANGUAGES CXX CUDA)
            find_package(Kernshard CONFIG REQUIRED)
            kernshard_add_library(kernels)
            add_executable(app main.cu)
            target_link_libraries(app PRIVATE kernels)
        """,
        "kernshard.toml": """
            [families.fill]
            definitions = "fill.cuh"
            function = "launch<{{ n }}>"
            signature = "void(int*)"
            axes.n = [7]
        """,
        "fill.cuh": """
            template <int N> __global__ void kernel(int* out) { *out = N; }
            template <int N> void launch(int* out) { kernel<N><<<1, 1>>>(out); }
        """,
        "main.cu": """
            #include <kernels/fill.h>
            #include <cstdio>
            int main() {
              int* out;
              if (cudaMallocManaged(&out, sizeof(int))) return !puts("linked");
              kernels::fill::get(7)(out);
              return cudaDeviceSynchronize() || !printf("%d", *out);
            }
        """,
    }
    for name, text in files.items():
        (project.root / name).write_text(text)
    project.configure(FOR_90)
    project.build()
    return project.built("app")


def test_a_kernel_template_is_reached_from_another_file(launched_elsewhere):
    assert run(launched_elsewhere, env={"CUDA_VISIBLE_DEVICES": ""}) == "linked\n"
    assert "kernel<" not in run("nm", "--undefined-only", "--demangle", launched_elsewhere)


@pytest.mark.gpu
def test_a_kernel_template_runs_from_another_file(launched_elsewhere):
    assert run(launched_elsewhere) == "7"


def test_a_target_that_only_cuda_12_has_is_built_or_refused_by_name(package):
    project = package("images")
    project.edit("pyproject.toml", "tiers = [", "tiers = [70, ")
    project.edit("pyproject.toml", "written_for = [", "written_for = [70, ")
    if "'sm_70'" in run(os.environ["CUDACXX"], "--help"):
        project.configure("-DCMAKE_CUDA_ARCHITECTURES=70-real;80")
        project.build()
        assert built_images(project.built("app")) == planned_images(project.configured_plan())
        assert "sm_70" in built_images(project.built("app"))
    else:
        assert "cannot build for 70" in kernshard(
            "plan", project.root, "--archs", "70;80", fails=True
        )


def test_suffixed_images_are_built_side_by_side(package):
    project = package("pruned")
    project.edit("pyproject.toml", 'tiers = ["100a"]', "shard-size = 2")
    project.configure("-DCMAKE_CUDA_ARCHITECTURES=100-real;100a-real")
    project.build()
    assert built_images(project.built("libkernels.a")) == {"sm_100": 1, "sm_100a": 1}


def test_separable_compilation_is_refused(package):
    project = package("images")
    project.configure(FOR_90, "-DCMAKE_CUDA_SEPARABLE_COMPILATION=ON")
    assert "shards cannot be compiled with -rdc=true" in project.build(fails=True)


def test_nvccs_default_is_never_a_target_and_the_environments_is_remembered(package):
    project = package("images")
    message = project.configure(env={"CUDA_VISIBLE_DEVICES": ""}, fails=True)
    assert "no CUDA architectures are named" in message

    project.configure(env={"CMAKE_CUDA_ARCHITECTURES": "8.6", "MAX_JOBS": "7"})
    project.append("pyproject.toml", "shard-size = 3\n")
    (project.root / "own.cu").write_text("__global__ void own() {}\n")
    project.append("CMakeLists.txt", "target_sources(kernels PRIVATE own.cu)\n")
    project.build("--target", "rebuild_cache")
    plan = project.configured_plan()
    assert (plan["targets"], plan["jobs"], len(plan["shards"])) == (["86-real"], 7, 2)
    project.build("--target", "CMakeFiles/kernels.dir/own.cu.o")
    assert built_images(project.built("own.cu.o")) == {"sm_86": 1}

    project.configure("-DCMAKE_CUDA_ARCHITECTURES=75")
    assert project.configured_plan()["targets"] == ["75"]
