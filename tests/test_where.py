"""`where` means it: which GPU gets a key, and which comparisons are slips."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Project, kernshard, run
from test_plan import ARCHS, any_target, family, runs_on

from kernshard.core.arch import format_targets, parse_targets
from kernshard.core.errors import KernshardError
from kernshard.shards.codegen import Library, generate
from kernshard.shards.codegen.directives import Adoption
from kernshard.shards.plan import make_plan
from kernshard.shards.plan.devices import withheld
from kernshard.spec import read_spec
from kernshard.spec.family_reader import read_family, shipped_templates

GPUS = [75, 80, 86, 87, 89, 90, 100, 103, 120]


def getting(gemm, targets):
    """For each key that is built, the GPUs that can load it and are handed it."""
    plan = make_plan([gemm], parse_targets(targets), 1)
    found = withheld(plan.families[0], plan.shards, plan.targets)
    return {
        key: [
            gpu
            for gpu in GPUS
            if any(runs_on(image.code, image.is_ptx, gpu) for image in shard.images)
            and (key not in found.refusals or found.refusals[key][found.gpus.index(gpu)] is None)
        ]
        for shard in plan.shards
        for key in shard.keys
    }


@pytest.mark.parametrize(
    ("targets", "tiers", "where", "gpus"),
    [
        # A target stands for the later GPUs of its generation.
        ("80-real;86-real", "", "target != 86", [80]),
        ("80-real;86-real;89-real", "", "target != 86", [80, 89]),
        ("80-real", "", "target == 80", [80, 86, 87, 89]),
        # A GPU that only takes PTX needs the word of its target, or of `where` on its own number.
        ("80;86", "", "target != 86", [80, 90, 100, 103, 120]),
        ("80;90", "", "target < 90", [80, 86, 87, 89]),
        ("80", "", "target < 90", [80, 86, 87, 89, 90, 100, 103, 120]),
        ("80;90a", "", "target == 80", [80, 86, 87, 89, 100, 103, 120]),
        ("75;90", "75", "target >= 80", [80, 86, 87, 89, 90, 100, 103, 120]),
        ("90", "75", "target >= 89", [89, 90, 100, 103, 120]),
        # A GPU that is named need not be a target.
        ("80-real", "", "target not in [86, 89]", [80, 87]),
        ("80-real", "", "tier != 86", [80, 87, 89]),
        ("80-real", "80", "tier != 86", [80, 86, 87, 89]),
        # One of a GPU's two targets is enough.
        ("90;90a", "", "suffix == 'a'", [90]),
        ("90-real;90a", "", "suffix == ''", [90]),
        ("100f;103", "", "target < 103", [100]),
    ],
)
def test_a_gpu_gets_the_keys_of_its_target(targets, tiers, where, gpus):
    assert getting(family(where=where, tiers=tiers.split()), targets) == {(1,): gpus}


@given(
    st.lists(any_target, min_size=1, max_size=4, unique_by=lambda target: target.arch),
    st.lists(st.sampled_from(ARCHS), max_size=2, unique=True),
    st.sampled_from(["==", "!=", "<", ">="]),
    st.sampled_from(GPUS),
)
def test_a_targets_own_gpu_gets_a_key_just_if_it_was_built_for_it(targets, tiers, sign, number):
    gemm = family(where=f"target {sign} {number}", tiers=list(map(str, tiers)))
    covered = make_plan([gemm], targets, 1).families[0].covered
    handed = getting(gemm, format_targets(targets)).get((1,), [])
    for gpu in {target.arch.number for target in targets}.intersection(GPUS):
        assert (gpu in handed) == any(target.arch.number == gpu for target in covered)


@pytest.mark.parametrize("targets", ["75", "75;90", "75;80;86;90a;120", "75;100a", "90"])
@pytest.mark.parametrize("name", ["fused_linear", "weight_only_linear"])
def test_a_shipped_key_goes_to_every_gpu_that_can_load_it(name, targets):
    shipped = read_family(name, {"template": name}, shipped_templates()[name].parent, name)
    plan = make_plan([shipped], parse_targets(targets), 1)
    assert not withheld(plan.families[0], plan.shards, plan.targets).refusals


@pytest.mark.parametrize(
    ("where", "before", "after"),
    [("target >= 90", "90", "80;90"), ("target < 90", "80-real", "80-real;90")],
)
def test_a_target_whose_gpu_loads_nothing_of_a_family_leaves_its_dispatch(where, before, after):
    library = Library("kernels", ("gemm",), (), (), Path(), Adoption())
    old, new = (
        generate(library, make_plan([family(where=where)], parse_targets(targets), 1))
        for targets in (before, after)
    )
    assert old["src/gemm-dispatch.cpp"] == new["src/gemm-dispatch.cpp"]
    assert "cudaDeviceGetAttribute" not in new["src/gemm-dispatch.cpp"]


ON_PRETENDED_GPUS = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(gpus LANGUAGES CXX CUDA)
        find_package(Kernshard CONFIG REQUIRED)
        kernshard_add_library(kernels)
        target_compile_options(kernels PRIVATE
          "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Werror>")
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE kernels)
        foreach(name GetDevice GetDeviceCount FuncGetAttributes DeviceGetAttribute
            GetDeviceProperties GetDeviceProperties_v2)
          target_link_options(app PRIVATE "LINKER:--wrap=cuda${name}")
        endforeach()
    """,
    # All keys have the same images, and so one shard: the PTX of tier 80.
    "kernshard.toml": """
        jobs = 1
        options.NO_ROOM = [89]
        only = "stages != 3 or target != 80"
        [families.k]
        definitions = "k.cuh"
        function = "launch<{{ stages }}>"
        signature = "void()"
        tiers = [80]
        axes.stages = [2, 3, 4, 5]
        where = "(stages != 4 or target not in NO_ROOM) and (stages != 5 or target != 86)"
    """,
    "k.cuh": "template <int Stages> void launch() {}",
    "main.cpp": """
        #include <kernels/k.h>
        #include <cstdio>
        #include <stdexcept>
        static const int gpus[] = {75, 80, 86, 87, 89, 90};
        static int current, questions;
        extern "C" {
        int __wrap_cudaGetDevice(int* device) { return *device = current, 0; }
        int __wrap_cudaGetDeviceCount(int* count) { return *count = 6, 0; }
        int __wrap_cudaFuncGetAttributes(void*, void*) {
          return current ? cudaSuccess : cudaErrorNoKernelImageForDevice;
        }
        int __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
          ++questions;
          const int gpu = gpus[device];
          return *value = which == cudaDevAttrComputeCapabilityMajor ? gpu / 10 : gpu % 10, 0;
        }
        int __wrap_cudaGetDeviceProperties(cudaDeviceProp* out, int device) {
          *out = {};
          return out->major = gpus[device] / 10, out->minor = gpus[device] % 10, 0;
        }
        int __wrap_cudaGetDeviceProperties_v2(cudaDeviceProp* out, int device) {
          return __wrap_cudaGetDeviceProperties(out, device);
        }
        }
        int main() {
          for (current = 0; current < 6; ++current) {
            std::printf("%d has", gpus[current]);
            for (auto key : kernels::k::available()) std::printf(" %d", key.stages);
            std::puts("");
            for (auto key : kernels::k::built()) try {
              kernels::k::get(key);
            } catch (const std::runtime_error& error) {
              std::puts(error.what());
            }
          }
          std::printf("%d questions", questions);
        }
    """,
}


@pytest.mark.cuda
def test_the_dispatch_keeps_a_key_from_a_gpu_that_could_load_it(tmp_path):
    project = Project(tmp_path / "project")
    project.root.mkdir()
    for name, text in ON_PRETENDED_GPUS.items():
        (project.root / name).write_text(text)
    project.configure("-DCMAKE_CUDA_ARCHITECTURES=75;80-virtual;86-virtual")
    assert len(project.configured_plan()["shards"]) == 1
    project.build()
    output = run(project.built("app"))
    assert re.findall(r"^\d+ has.*", output, re.M) == [
        "75 has",
        "80 has 2 4 5",
        "86 has 2 3 4",
        "87 has 2 3 4",
        "89 has 2 3",
        "90 has 2 3 4 5",
    ]
    assert re.findall(r"stages=(\d) .*?(sm_\d+)\)\. This key was pruned for ([^,.]+)", output) == [
        *((stages, "sm_75", "target 75") for stages in "2345"),
        ("3", "sm_80", "target 80-virtual"),
        ("5", "sm_86", "target 86-virtual"),
        ("5", "sm_87", "target 86-virtual"),
        ("4", "sm_89", "this GPU"),
        ("5", "sm_89", "target 86-virtual"),
    ]
    assert output.endswith("12 questions")  # a major and a minor for each device


SPEC = """
[options]
HEAD = "64"
MOST = 64
FP8 = false
SIZES = [32, 48]
TYPES = ["f16"]
[families.gemm]
language = "cxx"
definitions = "<gemm.h>"
instantiate = "{{ tile }} {{ shape }} {{ split }}"
axes.tile = [32, 64]
axes.shape = { a = { m = 1, n = 2 } }
axes.split = ["auto", "2"]
derived.twice = "2 * tile"
where = "WHERE"
[families.other]
language = "cxx"
definitions = "<other.h>"
instantiate = "{{ tile }} {{ twice }}"
axes.tile = [128]
axes.twice = [1]
"""


def built(folder, where="true", only="", **defines):
    """How many keys each family has."""
    (folder / "kernshard.toml").write_text(SPEC.replace("WHERE", where))
    spec = read_spec(folder / "kernshard.toml", {"KERNSHARD_ONLY": only}, defines)
    plan = make_plan(spec.families, (), 1)
    return [sum(len(group.keys) for group in entry.groups) for entry in plan.families]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("tile == 48", "gemm.where: 48 is not a label of tile\n  its labels: 32, 64."),
        ("48 != tile", "48 is not a label of tile"),
        ("tile not in (32, -64)", "-64 is not a label of tile"),
        ("tile in [MOST, 48]", "48 is not a label of tile"),
        ("3 in [shape.m, shape.n]", "3 is not a label of shape.m"),
        ("(tile, split) in [(32, 2), (64, 3)]", "3 is not a label of split"),
        ("tile == (32 if FP8 else 48)", "48 is not a label of tile"),
        ("tile == [32, 64]", "Write `tile in [32, 64]`."),
        ("tile == none", "None is not a label of tile"),
        ("FP8 == 2", "2 is not a label of FP8"),
        ("FP8 in ['ON']", "FP8 is never the text 'ON'"),
        ("MOST in [64, 'all']", "the option MOST is an integer, so it never equals 'all'"),
        ("true == HEAD", "the option HEAD is text, so it never equals true"),
        ("SIZES == 32", "Write `32 in SIZES`"),
        ("'f16' in SIZES", "the option SIZES is a list of integers, so it never holds 'f16'"),
    ],
)
def test_a_value_that_a_name_cannot_have_is_refused(tmp_path, where, message):
    with pytest.raises(KernshardError, match=re.escape(message)):
        built(tmp_path, where)


@pytest.mark.parametrize(
    ("where", "keys"),
    [
        ("HEAD == 64 and HEAD in [64, 128] and 64 in [HEAD] and HEAD in ['64']", 4),
        ("HEAD != 64 or HEAD not in [64, 128]", 0),
        ("MOST == 128 or MOST in ['64']", 4),
        ("tile <= 48", 2),
        ("tile in SIZES", 2),
        ("SIZES == [32, 48] and SIZES != [] and 96 not in SIZES", 4),
        ("2 in [shape.m, shape.n]", 4),
        ("split == 2", 2),
        ("split in [2]", 2),
        ("twice == 128", 2),
    ],
)
def test_a_comparison_that_can_hold_is_taken(tmp_path, where, keys):
    assert built(tmp_path, where)[0] == keys


def test_a_list_options_default_decides_what_it_can_hold(tmp_path):
    assert built(tmp_path, "'f16' not in TYPES", TYPES="8")[0] == 4


def test_only_needs_a_value_in_one_family(tmp_path):
    assert built(tmp_path, only="tile in [64, 128]") == [2, 1]
    assert built(tmp_path, only="twice == 64") == [2, 0]
    for only in ("tile == 48", "MOST == 'all'"):
        with pytest.raises(KernshardError, match=r"KERNSHARD_ONLY: .*(48|'all')"):
            built(tmp_path, only=only)


@pytest.mark.cuda
def test_verify_identical_names_every_kernel_that_a_tier_changes(package):
    project = package("tiered")
    project.edit("pyproject.toml", "'branch']", "'branch'] and step == 1")
    output = kernshard("verify", project.root, "--identical", "--archs", "86-real", fails=True)
    changed = (
        r"^error: cases \(kind=(\w+), step=1\) from tier 75 for sm_86: the kernel \S+ has other"
    )
    assert re.findall(changed + r" (\w+)", output, re.M) == [
        ("constant", "constants"),
        ("branch", "code"),
    ]
    assert output.count("Add the target to the family's `tiers`") == 1
    kernshard("verify", project.root, "--identical", "--archs", "75-real")
