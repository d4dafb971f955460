"""The shipped GEMM families, as a C++ user gets them."""

import re
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from support import ROOT, Project, run

from kernshard.core.arch import parse_targets
from kernshard.shards.plan import make_plan
from kernshard.spec.family_reader import read_family


@pytest.mark.parametrize(
    ("targets", "tiers", "expected"),
    [
        ("75-real", None, {("mma", "75"): 40}),
        ("80-real;120-real", None, {("mma", "80"): 320}),
        ("90-real", None, {("mma", "80"): 320, ("wgmma", "90a"): 160}),
        ("90-real", [], {("mma", "90"): 320}),
        ("90-real", ["80", "90"], {("mma", "90"): 320}),
        ("90a-real", [], {("mma", "90a"): 320, ("wgmma", "90a"): 160}),
    ],
)
def test_each_engine_gets_a_tier_that_it_can_use(targets, tiers, expected):
    table = {"template": "weight_only_linear"} | ({} if tiers is None else {"tiers": tiers})
    family = read_family("linear", table, Path(), "linear")
    assert expected == Counter(
        (family.labels(key)["engine"], str(tier))
        for shard in make_plan([family], parse_targets(targets), 1).shards
        for tier in {image.tier for image in shard.images}
        for key in shard.keys
    )


def snippet(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)[1]


@pytest.mark.cuda
def test_the_manuals_calls_say_what_was_narrowed_away(tmp_path):
    pages = ["docs/kernels/weight_only_linear.md", "docs/kernels/fused_linear.md"]
    spec = "".join(snippet(page, "toml") for page in pages).replace("tool.kernshard.", "")
    includes, calls = zip(*(snippet(page, "cpp").split("\n", 1) for page in pages), strict=True)
    calls += ("kernels::linear::get(kernels::linear::Dtype::f16, 64, 3, {});",)
    attempts = "".join(
        f"try {{ {call} }} catch (const std::exception& error) {{ std::puts(error.what()); }}\n"
        for call in calls
    )
    project = Project(tmp_path / "project")
    project.root.mkdir()
    (project.root / "kernshard.toml").write_text(f'only = "tile < 0"\n{spec}')
    (project.root / "main.cpp").write_text(
        "\n".join(includes)
        + """
        #include <cstdio>
        void *x, *w, *scale, *bias, *y, *reserve;
        std::int8_t* weight;
        int m = 4, n = 64, k = 64;
        cudaStream_t stream;
        """
        + f"int main() {{ {attempts} }}"
    )
    (project.root / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(user CXX CUDA)
        find_package(Kernshard CONFIG REQUIRED)
        kernshard_add_library(kernels)
        add_executable(app main.cpp)
        target_link_libraries(app kernels)
    """)
    project.configure("-DCMAKE_CUDA_ARCHITECTURES=80")
    project.build()
    linear, fused, by_key = run(project.built("app")).splitlines()
    assert re.search(r"epilogue=none, weight=int4.*No other engine, tile or stage count", linear)
    assert re.search(r"dtype=bf16.*epilogue=gelu.*narrowed by only = tile < 0", fused)
    assert "tile=64, stages=3, epilogue=none, weight=int8, engine=mma" in by_key


@pytest.mark.parametrize(("target", "dtypes"), [("75", ["f16"]), ("86", ["f16", "bf16"])])
def test_the_samples_default_keys_take_every_call(target, dtypes):
    shards = Project(ROOT / "sample_project").plan("--archs", target)["shards"]

    def built(family, *axes):
        keys = [key for shard in shards if shard["family"] == family for key in shard["keys"]]
        return {tuple(key[axis] for axis in axes) for key in keys}

    assert built("weight_only_linear", "dtype", "weight", "epilogue", "tile") >= set(
        product(dtypes, ["int8", "int4"], ["bias", "bias_relu", "bias_gelu"], [8, 128])
    )
    either = [False, True]
    assert built("fused_linear", "dtype", "epilogue", "transpose_a", "transpose_b") == {
        *product(dtypes, ["none", "relu", "gelu"], either, either),
        *product(dtypes, ["relu_grad", "gelu_grad"], [False], either),
    }
