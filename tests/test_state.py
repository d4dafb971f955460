"""A generated family behaves as its keys would in one file, or is refused for every job count."""

import os
import random
import shutil

import pytest
from families import Families
from support import run

RELEASE, DEBUG = "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_BUILD_TYPE=Debug"
KEYS = 16
# A declaration, and an expression that uses it. NAME stands for a name of its own.
SHARED = [
    ("inline int NAME;", "++NAME"),
    ("inline int& NAME() { static int n = 3; return n; }", "++NAME()"),
    ("template <int> struct NAME { static inline int n; };", "++NAME<N % 3>::n"),
    ("static const int NAME[] = {1, 2, 3, 4};", "NAME[N % 4]"),
    ("template <int> static int NAME() { static int n; return ++n; }", "NAME<N>()"),
]
COPIED = [
    ("static int NAME;", "++NAME"),
    ("static int NAME;", "(N == 0 ? NAME = 7 : NAME + 0)"),
    ("namespace { thread_local int NAME = 1; }", "++NAME"),
    ("static int& NAME() { static int n; return n; }", "++NAME()"),
    ("template <int> static int NAME() { static int n; return ++n; }", "NAME<N % 2>()"),
]


def header(declarations, body):
    return f"{declarations}\ntemplate <int N> int op() {{ {body} }}\n"


def random_header(chance):
    """Each variable is used by one key, by two that are far apart, or by all."""
    declarations, body = [], "int sum = 0;"
    for number in range(chance.randint(1, 3)):
        texts = chance.choice(SHARED * 2 + COPIED)
        declaration, use = (text.replace("NAME", f"v{number}") for text in texts)
        users = chance.choice(["true", "N == 0", f"N == 0 || N == {KEYS - 2}"])
        declarations.append(declaration)
        body += f" if constexpr ({users}) sum = 10 * sum + {use};"
    return header("\n".join(declarations), f"{body} return sum;")


def test_random_families_behave_as_one_file_or_are_refused_alike_for_any_job_count(tmp_path):
    outcomes = []
    for jobs, kind in ((1, RELEASE), (64, RELEASE), (16, DEBUG)):
        chance = random.Random(int(os.environ.get("SEED", 0)))
        project = Families(tmp_path / str(jobs), "cxx")
        for number in range(6):
            project.add(f"f{number}", random_header(chance), KEYS)
        outcomes.append(project.outcomes(kind, jobs=jobs, env={"KERNSHARD_STORE": "0"}))
        assert all((project.shard_count(name) > 1) == (jobs > 1) for name in project.names)
    built = {name: printed for name, printed in outcomes[0].items() if isinstance(printed, str)}
    assert 0 < len(built) < len(project.names)
    assert built == {name: project.as_one_file(name, KEYS) for name in built}
    for other in outcomes[1:]:
        assert {n: printed for n, printed in other.items() if isinstance(printed, str)} == built


COUNTER = header("namespace demo { static int calls; }", "return ++demo::calls;")
REGISTER = "inline int count; struct Register { Register() { ++count; } };"
VECTOR = "#include <iostream>\n#include <vector>\ninline std::vector<int> all{1};"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_state_of_the_host_is_named_and_each_way_out_works(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    project, apart = Families(tmp_path / "p", "cxx"), "shard-size = 1\n"
    handed_on = header("static int last;", "if (N == 0) return last = 7, 0; return last;")
    project.add("counter", COUNTER, 2, program=False)
    project.add("handed_on", handed_on, 2, apart, program=False)
    project.add("global", header("int total;", "return ++total;"), 2, program=False)
    project.add("one_shard", COUNTER, 2, "shard-size = 2")
    project.add("listed", COUNTER, 2, f'{apart}safe-to-copy = "calls"')
    start_up = header(f"{VECTOR} {REGISTER} static Register mine;", "return count;")
    project.add("start_up", start_up, 2, program=False)
    project.add("singleton", header(VECTOR, "return ++all[0];"), 2, apart, program=False)
    own = "static int n{{ n }}; static Register r{{ n }};"
    own += "int up{{ n }}() { return ++n{{ n }}; } int down{{ n }}() { return --n{{ n }}; }"
    project.add_table("own", REGISTER, f'instantiate = "{own}"\naxes.n = [1, 2]')
    project.add_table(
        "called", COUNTER, 'instantiate = "template int op<{{ n }}>()"\naxes.n = [1, 2]'
    )
    assert project.outcomes(RELEASE, f"-DCMAKE_CXX_COMPILER={compiler}") == {
        "counter": {"demo::calls"},
        "handed_on": {"last"},
        "global": {"total"},
        "one_shard": "1 2 3 4 ",
        "listed": "1 1 2 2 ",
        "start_up": {"mine"},
        "singleton": "",
        "own": "",
        "called": {"demo::calls"},
    }
    assert 'safe-to-copy = ["demo::calls"]' in project.output
    assert "`shard-size`" in project.output


def test_a_refusal_holds_until_the_code_is_mended_and_a_constant_is_no_state(tmp_path):
    project = Families(tmp_path / "p", "cxx")
    tables = 'static const char* name = "ab"; static int table[] = {1, 2};'
    text = header(f"{tables} static int calls = 1;", "return name[N] + table[calls % 2] + ++calls;")
    project.add("f", text, 2, "shard-size = 1")
    lto = "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"
    assert project.outcomes(RELEASE, lto) == project.outcomes() == {"f": {"calls"}}
    project.edit("f.h", "static int calls", "inline int calls")
    assert project.outcomes() == {"f": project.as_one_file("f", 2)}


SET = "cudaFuncSetAttribute(KERNEL, cudaFuncAttributeMaxDynamicSharedMemorySize, 98304)"
LAUNCHERS = f"""
#include <mutex>
__constant__ int table[1];
#define KERNEL kernel<Which>
template <int> __global__ void kernel(int* out) {{ *out = table[0]; }}
inline void fill() {{
  static bool done;
  const int value = 42;
  if (!done) cudaMemcpyToSymbol(table, &value, sizeof value), done = true;
}}
template <int Which> int by_status() {{
  static const cudaError_t status = {SET};
  static int launches;
  KERNEL<<<1, 1>>>(nullptr);
  return status + ++launches;
}}
template <int Which> static void by_flag() {{
  static std::once_flag flag;
  std::call_once(flag, [] {{ {SET}; }});
  KERNEL<<<1, 1>>>(nullptr);
}}
"""
ONCE = header(LAUNCHERS, "fill(); by_flag<1>(); return by_status<0>();")


@pytest.mark.cuda
@pytest.mark.parametrize("kind", [RELEASE, DEBUG])
def test_set_up_that_is_done_once_reaches_every_shard_and_counters_stay_one(tmp_path, kind):
    project = Families(tmp_path / "p", "cuda")
    project.add("f", ONCE, 2, "tiers = [75, 80]\nwhere = 'tier == (80 if n else 75)'")
    expected = "".join(f"[98304 42] [98304 42] {count} " for count in range(1, 5))
    assert project.outcomes(kind) == {"f": expected}
    assert project.shard_count("f") == 2
    assert kind == DEBUG or project.as_one_file("f", 2) == expected


@pytest.mark.gpu
def test_set_up_that_is_done_once_holds_on_the_device(tmp_path):
    text = ONCE.replace("<<<1, 1>>>(nullptr)", "<<<1, 1, 98304>>>(result())").replace(
        "inline void fill",
        "inline int* result() { static int* p; if (!p) cudaMallocManaged(&p, 4); return p; }\n"
        "inline void fill",
    )
    checked = "*result() = 0; by_status<0>(); return cudaDeviceSynchronize() + *result();"
    project = Families(tmp_path / "p", "cuda")
    project.add(
        "f", text.replace("by_flag<1>(); return by_status<0>();", checked), 2, "shard-size = 1"
    )
    project.edit("CMakeLists.txt", "lib_f pretend", "lib_f")
    assert project.outcomes(RELEASE, archs="native") == {"f": "42 42 42 42 "}


@pytest.mark.cuda
def test_files_that_tiers_part_and_the_targets_own_file_share_their_set_up(tmp_path):
    project = Families(tmp_path / "p", "cuda")
    (project.root / "once.h").write_text(ONCE)
    for n in (0, 1):
        (project.root / f"k{n}.cu").write_text(f'#include "once.h"\ntemplate int op<{n}>();\n')
    (project.root / "main.cu").write_text(
        '#include "once.h"\nextern template int op<0>();\nextern template int op<1>();\n'
        "int main() { op<1>(), op<0>(), op<2>(); }\n"
    )
    project.append(
        "kernshard.toml",
        "[families.f]\nsources = 'k?.cu'\ntiers = [75, 80]\n"
        "where = \"tier == (80 if file.stem == 'k1' else 75)\"\n",
    )
    project.append(
        "CMakeLists.txt",
        "add_executable(app k0.cu k1.cu main.cu)\ntarget_link_libraries(app PRIVATE pretend)\n"
        "kernshard_add_shards(app)\n",
    )
    project.configure(RELEASE, "-DCMAKE_CUDA_ARCHITECTURES=80-real")
    project.build()
    assert run(project.built("app")) == "[98304 42] " * 6


@pytest.mark.cuda
def test_state_of_the_device_is_named_unless_each_key_has_what_it_needs(tmp_path):
    def launching(declarations, device, host="kernel<N><<<1, 1>>>(nullptr);"):
        kernel = f"template <int N> __global__ void kernel(int* out) {{ {device} }}"
        return header(f"{declarations}\n{kernel}", f"{host} return 0;")

    fill = "if (N == 0) cudaMemcpyToSymbol(weights, &N_, 4); kernel<N><<<1, 1>>>(nullptr);"
    weights = launching("__constant__ int weights[1]; const int N_ = 1;", "*out = *weights;", fill)
    state = """
        __device__ int hits[8], lookup[] = {1, 2, 3}, taken;
        __managed__ int managed;
        template <int> __device__ int own;
        __device__ inline int& next() { static int n; return n; }
    """
    uses = "atomicAdd(hits + *out, lookup[*out] + managed + taken + own<N>++ + next()++);"
    taking = "void* p; cudaGetSymbolAddress(&p, taken); kernel<N><<<1, 1>>>(nullptr);"
    project = Families(tmp_path / "p", "cuda")
    project.add("table", weights, 2, program=False)
    project.add("table_apart", weights, 2, "shard-size = 1", program=False)
    project.add("written", launching(state, uses, taking), 2, program=False)
    assert project.outcomes(RELEASE) == {
        "table": {"weights"},
        "table_apart": {"weights"},
        "written": {"hits", "managed", "taken", "next::n"},
    }


@pytest.mark.cuda
def test_cub_and_thrust_raise_no_alarm(tmp_path):
    project = Families(tmp_path / "p", "cuda")
    body = "size_t n = 0; int* p = nullptr; return cub::DeviceReduce::Sum(p, n, p, p, N + 1);"
    includes = "#include <cub/device/device_reduce.cuh>\n#include <thrust/execution_policy.h>"
    project.add("f", header(includes, body), 2, "tiers = [80]", program=False)
    assert project.outcomes(RELEASE, archs="90-real") == {"f": ""}
