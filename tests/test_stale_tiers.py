"""A build stops where a tier would give a target other code than its own."""

import os
import re
import shutil
import subprocess

import pytest
from families import Families
from support import built_images
from written import written_project

from kernshard.driver.toolchain.wheels import cutlass_root

pytestmark = pytest.mark.cuda
ARCHS = "-DCMAKE_CUDA_ARCHITECTURES="
LIBRARY = """
#ifdef __CUDA_ARCH__
constexpr int kArch = __CUDA_ARCH__;
#else
constexpr int kArch = 0;
#endif
#if __CUDA_ARCH__ >= 900
#define LIBRARY_HAS_CLUSTERS
#define WIDE 2
#else
#define WIDE 1
#endif
#define LIBRARY_WIDTH WIDE
"""


def launching(body, before="#include <library.h>"):
    return (
        f"{before}\ntemplate <int N> __global__ void kernel(int* out) {{\n{body}\n}}\n"
        "template <int N> int op() { kernel<N><<<1, 1>>>(nullptr); return 0; }\n"
    )


def errors(project, *defines, env=None):
    """For each shard that fails, by its family."""
    project.configure(*defines)
    command = ["cmake", "--build", project.build_dir, "-j3", "--", "-k0"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    return dict(re.findall(r"^FAILED: .*?/lib_(\w+)\.dir.*\n.*\n((?:.+\n){3})", done.stdout, re.M))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/library.h").write_text(LIBRARY)
    project = Families(tmp_path / "p", "cuda")
    folders = f'"{tmp_path}/library" "{cutlass_root()}/include"'
    project.append("CMakeLists.txt", f"include_directories(SYSTEM {folders})\n")
    return project


def test_the_projects_own_code_must_read_the_same_unless_the_difference_is_meant(project):
    branch = launching("#ifdef LIBRARY_HAS_CLUSTERS\nout[1] = 1;\n#endif\n*out = N;")
    project.add("branch", branch, 1, "tiers = [80]", program=False)
    project.add("meant", branch, 1, "tiers = [80]\ntiers-may-change = 'meant.h'", program=False)
    project.add("added", branch, 1, "tiers = [80, 90]", program=False)
    # The files have the same directives, so one verdict would hold for both but for this macro.
    (project.root / "a.cu").write_text("#include <library.h>\nint a = 1;")
    (project.root / "b.cu").write_text("#include <library.h>\nint b = LIBRARY_WIDTH;")
    project.append("kernshard.toml", "[families.files]\nsources = '?.cu'\ntiers = [80]\n")
    project.append("CMakeLists.txt", "kernshard_add_library(lib_files FAMILIES files)\n")
    found = errors(project, f"{ARCHS}86-real;90-virtual;100-real")
    assert found.pop("files").startswith("error: b.cu:2: this reads differently for the target 90")
    assert found == {
        "branch": "error: branch.h:4: this reads differently for the target 90 than for the tier "
        "80, whose code it would get\n"
        '  Add the tier 90 to families.branch: tiers = ["80", "90"]\n'
        '  If the difference is meant, say so: tiers-may-change = ["branch.h"]\n'
    }


MMA = """
using namespace cutlass;
using Op = arch::Mma<gemm::GemmShape<16, 8, 16>, 32, half_t, layout::RowMajor, half_t,
                     layout::ColumnMajor, float, layout::RowMajor, arch::OpMultiplyAdd>;
auto& sum = *reinterpret_cast<Op::FragmentC*>(out);
Op()(sum, *reinterpret_cast<Op::FragmentA*>(out), *reinterpret_cast<Op::FragmentB*>(out), sum);
out[9] = 1;
"""


def test_a_kernel_that_a_library_leaves_hollow_at_the_tier_stops_the_build(project):
    bodies = {
        "empty": launching("if (kArch >= 800) *out = N;"),
        "trap": launching("if (kArch < 800) __trap(); else *out = N;"),
        "mma": launching(MMA, "#include <cutlass/arch/mma.h>"),
        "always": launching("if (kArch >= 900) *out = N;"),
        "whole": launching(r'asm volatile("{\n}\n"); *out = N;'),
    }
    for name, text in bodies.items():
        project.add(name, text, 1, "tiers = [75]", program=False)
    found = errors(project, f"{ARCHS}80-real", "-DCMAKE_BUILD_TYPE=Release")
    assert {name: re.search("leaves a kernel (.*),", text)[1] for name, text in found.items()} == {
        "empty": "empty",
        "trap": "with nothing but a trap",
        "mma": "without its MMA instructions",
    }
    assert (
        'void kernel<0>(int*)\n  Add the tier 80 to families.empty: tiers = ["75", "80"]'
        in (found["empty"])
    )
    [whole] = (job for job in project.report().jobs if job.family == "whole")
    assert [tool.arch for tool in whole.tools if tool.name == "cicc"] == ["compute_75"]


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_a_hit_in_ccache_does_not_hide_a_hollow_kernel(project, tmp_path):
    project.add("empty", launching("if (kArch >= 800) *out = N;"), 1, "tiers = [75]", program=False)
    defines = (f"{ARCHS}80-real", "-DCMAKE_CUDA_COMPILER_LAUNCHER=ccache")
    env = {"CCACHE_DIR": str(tmp_path / "ccache")}
    assert "leaves a kernel empty" in errors(project, *defines, env=env)["empty"]
    assert "leaves a kernel empty" in errors(project, env=env)["empty"]
    [shard] = (job for job in project.report().jobs if job.shard)
    assert [tool.name for tool in shard.tools].count("whole") == 1  # not again without ccache


def test_files_keep_their_own_gencodes_and_only_where_and_tiers_change_them(tmp_path):
    own = {
        "hopper": "-gencode=arch=compute_90a,code=sm_90a",
        "shorthand": "-arch=sm_86",
        "narrowed": "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90a,code=sm_90a",
        "tiered": "-gencode=arch=compute_86,code=sm_86 -gencode=arch=compute_89,code=compute_89",
        "bare": "",
    }
    files = {f"{n}.cu": f"__global__ void {n}(int* out) {{ *out = 1; }}" for n in own}
    files["kernshard.toml"] = """
        archs = "90-real"
        [families.kept]
        sources = ["hopper.cu", "shorthand.cu", "narrowed.cu", "bare.cu"]
        where = "file.stem != 'narrowed' or target >= 90"
        [families.changed]
        sources = "tiered.cu"
        tiers = [80]
    """
    files["CMakeLists.txt"] = f"""
        cmake_minimum_required(VERSION 3.25)
        project(own CXX CUDA)
        find_package(Kernshard CONFIG REQUIRED)
        add_library(api OBJECT {" ".join(f"{name}.cu" for name in own)})
        set_target_properties(api PROPERTIES CUDA_ARCHITECTURES OFF)
        kernshard_add_shards(api)
    """ + "\n".join(
        f'set_property(SOURCE {name}.cu PROPERTY COMPILE_FLAGS "$<$<BOOL:ON>:{flags}>")'
        for name, flags in own.items()
    )
    project = written_project(tmp_path / "project", files)
    project.configure()
    project.build()
    assert {name: set(built_images(project.built(f"*_{name}_*.o"))) for name in own} == {
        "hopper": {"sm_90a"},
        "shorthand": {"sm_86", "compute_86"},
        "narrowed": {"sm_90a"},
        "tiered": {"sm_86", "compute_80"},
        "bare": {"sm_90"},
    }
