"""`kernshard run` and `kernshard.setuptools`: any build, with no edit."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from compiling import device_code
from faults import wait_until
from hypothesis import given
from hypothesis import strategies as st
from support import built_images, kernshard, run
from written import written_project

from kernshard.core.arch import Arch, Image, parse_tier
from kernshard.core.images import loaded_image

RUN = [sys.executable, "-m", "kernshard", "run"]
MAIN = '#include <cstdio>\nint main() { std::puts("hello"); }'
KERNEL = """
    extern "C" __attribute__((visibility("default"))) int newest();
    __global__ void kernel(int* out) { *out = 1; }
    int newest() { int all[] = {__CUDA_ARCH_LIST__}; return all[sizeof all / sizeof *all - 1]; }
"""
FOR_THREE = (
    "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80 "
    "-gencode arch=compute_90,code=[sm_90,compute_90]"
)


def under(project, *words, **options):
    return kernshard("run", *words, cwd=project.root, **options)


def tools(project):
    ran = (tool for job in project.report().jobs for tool in job.tools if tool.arch)
    return sorted(f"{tool.name} {tool.arch}" for tool in ran)


def test_status_streams_and_arguments_pass_through(tmp_path):
    script = 'cat; echo "$1" >&2; echo "int x;" | cc -x c -E -P -; nosuch-gcc 2>/dev/null || exit 7'
    command = [*RUN, "--", "sh", "-c", script, "sh", "--archs $HOME *"]
    done = subprocess.run(command, input="in\n", cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (7, "in\nint x;\n", "--archs $HOME *\n")
    assert subprocess.call([*RUN, "--", "no-such-program"], cwd=tmp_path) == 127


def test_calls_of_every_shape_give_what_they_give_alone(tmp_path):
    script = """
        cc -c a.c b.c && cc a.o b.o && ./a.out; echo $?
        cc -x c -c <(cat a.c) -o piped.o && nm piped.o
        cc -c a.c -o /dev/null -MD -MF /dev/stdout; cc -S b.c -o - | grep -c main
        cc -c missing.c -o m.o; cc -c a.c -o no/such/a.o; cc @none; cc --version; echo $?
    """
    files = {"a.c": "int a(void) { return 3; }", "b.c": "int a(void); int main() { return a(); }"}
    alone, gated = (written_project(tmp_path / name, files) for name in ("alone", "gated"))
    lines = under(gated, "--", "bash", "-c", script).splitlines()
    expected = run("bash", "-c", script, cwd=alone.root).splitlines()
    assert [line for line in lines if not line.startswith("kernshard: ")] == expected


def test_a_signal_reaches_the_command_and_its_death_is_ours(tmp_path):
    command = [*RUN, "--", "sh", "-c", "echo; exec sleep 60"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--archs", "ampere", "--", "true"], "--archs: 'ampere' is not a CUDA architecture"),
        (["--archs", "", "--", "true"], "--archs: the value is empty"),
        (["--tiers", "80-real", "--", "true"], "--tiers: '80-real' is not a tier"),
        (["--memory", "lots", "--", "true"], "--memory"),
        (["--archs", "90", "--", "pip", "install", "--cache-dir=x", "."], "would let pip keep"),
        (["--"], "there is no command"),
    ],
)
def test_a_slip_is_named_before_anything_runs(tmp_path, words, message):
    assert message in kernshard("run", *words, cwd=tmp_path, fails=True)


@pytest.mark.parametrize(
    ("file", "text", "script"),
    [
        (
            "Makefile",
            "b/app: main.cpp ; mkdir -p b; $(CXX) -c $< -o b/m.o; $(CXX) b/m.o -o $@",
            "make",
        ),
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\nadd_executable(app main.cpp)",
            "cmake -B b -G Ninja && cmake --build b",
        ),
        (
            "meson.build",
            "project('p', 'cpp', default_options: 'debug=false')\nexecutable('app', 'main.cpp')",
            "CXX=g++ meson setup b && ninja -C b",
        ),
    ],
)
def test_a_build_is_stored_and_reported_and_its_folder_knows_nothing_of_that(
    tmp_path, file, text, script
):
    first, second = (written_project(tmp_path / n, {file: text, "main.cpp": MAIN}) for n in "12")
    under(first, "--", "sh", "-c", script)
    assert [(job.source, job.cached) for job in first.report().jobs] == [("main.cpp", False)]
    assert "main.cpp" in kernshard("report", cwd=first.root)
    under(second, "--", "sh", "-c", script)
    assert [job.cached for job in second.report().jobs] == [True]

    files = [
        f for f in (second.root / "b").rglob("*") if f.is_file() and "log" not in f.name.lower()
    ]
    assert [file for file in files if b"kernshard" in file.read_bytes().lower()] == []
    second.edit("main.cpp", "hello", "alone")
    run("sh", "-c", script, cwd=second.root)
    assert run(second.root / "b/app") == "alone\n"


@pytest.mark.parametrize(
    ("gpu", "images", "loaded"),
    [
        (86, "sm_75 sm_80 sm_89 compute_86", "sm_80"),
        (90, "sm_80 compute_75 compute_80 compute_100", "compute_80"),
        (90, "sm_90 sm_90a", "sm_90a"),
        (103, "sm_100a sm_100f compute_90", "sm_100f"),
        (100, "sm_90a compute_90a sm_120", None),
    ],
)
def test_a_gpu_loads_its_best_cubin_or_else_the_newest_ptx(gpu, images, loaded):
    built = [Image(parse_tier(n), "compute" in n, parse_tier(n)) for n in images.split()]
    assert str(loaded_image(Arch(gpu), built)) == str(loaded)


ARCHS = st.sampled_from(["75", "80", "86", "89", "90", "90a", "100", "100f", "103a", "120"]).map(
    parse_tier
)


@given(st.sets(st.tuples(ARCHS, st.booleans())), st.sets(ARCHS))
def test_each_gpu_loads_from_the_kept_images_what_it_loads_from_all(codes, gpus):
    images = {Image(code, is_ptx, code) for code, is_ptx in codes}
    kept = set(filter(None, (loaded_image(gpu, images) for gpu in gpus)))
    assert [loaded_image(gpu, kept) for gpu in gpus] == [loaded_image(gpu, images) for gpu in gpus]


@pytest.fixture
def made(tmp_path):
    rules = f"""
        k.so: k.o ; $(NVCC) -shared $^ -o $@ {FOR_THREE}
        k.o: k.cu ; $(NVCC) -Xcompiler -fPIC {FOR_THREE} --threads 4 -c $< -o $@
        NVCC = {os.environ["CUDACXX"]}
    """
    return written_project(tmp_path / "p", {"Makefile": rules, "k.cu": KERNEL})


def newest(library):
    return run(sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{library}').newest())")


@pytest.mark.cuda
def test_archs_keeps_what_those_gpus_load_and_no_later_build_takes_that_for_whole(made):
    under(made, "--archs", "8.6", "--", "make")
    assert set(built_images(made.root / "k.so")) == {"sm_80"}
    assert tools(made) == ["cicc compute_80", "ptxas sm_80"]
    assert newest(made.root / "k.so") == "900\n"
    narrow = device_code(made.root / "k.o")

    output = under(made, "--", "make", env={"CUDA_VISIBLE_DEVICES": ""})
    assert set(built_images(made.root / "k.o")) == {"sm_75", "sm_80", "sm_90", "compute_90"}
    assert narrow[narrow.index("Function :") :].strip() in device_code(made.root / "k.o")
    assert "With --archs" in output
    assert "--archs changed nothing" in under(made, "--archs", "90", "--", "make")

    assert "no image runs on those GPUs" in under(made, "--archs", "70", "--", "make", "-B")
    assert set(built_images(made.root / "k.so")) == {"sm_75"}
    assert subprocess.call(["make", "--question"], cwd=made.root) == 1


@pytest.mark.cuda
def test_a_run_that_is_killed_leaves_no_narrowed_object_up_to_date(made):
    command = [*RUN, "--archs", "90", "--", "sh", "-c", "make -s k.o; echo; exec sleep 60"]
    with subprocess.Popen(
        command, cwd=made.root, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGKILL)
    assert wait_until(lambda: subprocess.call(["make", "-q", "k.o"], cwd=made.root) == 1, 20)


@pytest.mark.cuda
def test_device_links_are_narrowed_alike(tmp_path):
    files = {
        "a/k.cu": "__device__ int one() { return 1; }",
        "b/k.cu": "__device__ int one(); __global__ void k(int* p) { *p = one(); } int main() {}",
    }
    project, nvcc = written_project(tmp_path / "p", files), f"$CUDACXX {FOR_THREE}"
    script = f"""for d in a b; do (cd $d; {nvcc} -dc k.cu -o k.o); done
        {nvcc} -dlink a/k.o b/k.o -o linked.o && {nvcc} a/k.o b/k.o -o app"""
    under(project, "--archs", "80", "--", "sh", "-ec", script)
    assert [set(built_images(project.root / name)) for name in ("linked.o", "app")] == [
        {"sm_80"}
    ] * 2


@pytest.mark.cuda
def test_tiers_serve_a_target_unless_its_code_would_change(made):
    under(made, "--tiers", "75", "--", "make", "k.o")
    assert [tool for tool in tools(made) if "cicc" in tool] == ["cicc compute_75"]
    assert set(built_images(made.root / "k.o")) == {"sm_75", "sm_80", "sm_90", "compute_75"}

    made.edit("k.cu", "*out = 1;", '\n#if __CUDA_ARCH__ == 800\nasm("nanosleep.u32 9;");\n#endif\n')
    output = under(made, "--tiers", "75", "--", "make", "k.o")
    assert "80 kept its own code, since k.cu:4 reads differently for it" in output
    assert device_code(made.root / "k.o").count("NANOSLEEP") == 1


@pytest.mark.cuda
@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_a_users_cache_never_takes_a_narrowed_object_for_a_whole_one(made, tmp_path):
    made.edit("Makefile", "NVCC = ", "NVCC = ccache ")
    made.edit("Makefile", "--threads 4", "")
    env = {"CCACHE_DIR": str(tmp_path / "ccache")}
    under(made, "--archs", "90", "--", "make", "k.o", env=env)
    assert set(built_images(made.root / "k.o")) == {"sm_90"}
    run("make", "k.o", cwd=made.root, env=env)
    assert len(built_images(made.root / "k.o")) == 4


@pytest.mark.cuda
def test_an_nvcc_out_of_sight_is_named_with_the_way_to_mend_it(made):
    output = under(made, "--", "env", "-u", "LD_PRELOAD", "make", "k.o")
    assert "nvcc ran out of Kernshard's sight, under make" in output
    assert "LD_PRELOAD" in output


SETUP = f"""
    import os
    from setuptools import Extension, setup
    from setuptools.command.build_ext import build_ext

    class WithNvcc(build_ext):
        def build_extension(self, extension):
            os.makedirs(self.build_temp, exist_ok=True)
            extension.extra_objects = [f"{{self.build_temp}}/k.o"]
            words = [os.environ["CUDACXX"], "-Xcompiler=-fPIC", *{FOR_THREE.split()}, "-c", "k.cu"]
            self.spawn([*words, "-o", *extension.extra_objects])
            super().build_extension(extension)

    module = Extension("k", ["module.c"], depends=["k.cu"])
    setup(py_modules=[], ext_modules=[module], cmdclass={{"build_ext": WithNvcc}})
"""


@pytest.mark.cuda
def test_the_setuptools_backend_takes_its_settings_and_reuses_no_narrowed_module(tmp_path):
    pyproject = """
        [build-system]
        requires = ["kernshard", "setuptools"]
        build-backend = "kernshard.setuptools"
        [project]
        name = "k"
        version = "1"
        [tool.kernshard]
        archs = "80"
    """
    files = {"pyproject.toml": pyproject, "setup.py": SETUP, "k.cu": KERNEL, "module.c": "int x;"}
    project = written_project(tmp_path / "p", files)

    def images(*arguments):
        project.pip_wheel(*arguments)
        return set(built_images(next(project.unpacked().glob("k.*.so"))))

    assert images() == {"sm_80"}
    assert sorted(job.source for job in project.report().jobs) == ["k.cu", "module.c"]
    assert images("--config-settings=kernshard.archs=120") == {"compute_90"}


@pytest.mark.parametrize("options", [[], ["--archs", "90"]])
def test_only_a_whole_wheel_enters_pips_cache(tmp_path, options):
    setup = "from setuptools import setup; setup(name='k', version='1', py_modules=[])"
    written_project(tmp_path / "k-1", {"setup.py": setup})
    shutil.make_archive(tmp_path / "links/k-1", "gztar", tmp_path, "k-1")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-build-isolation",
        "--no-index",
        "-f",
        "links",
    ]
    env = {"PIP_CACHE_DIR": str(tmp_path / "pip"), "PIP_CONFIG_FILE": os.devnull}
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PIP_NO_CACHE_DIR", raising=False)
        kernshard("run", *options, "--", *pip, "k", cwd=tmp_path, env=env)
    assert bool(list(tmp_path.glob("pip/**/*.whl"))) == (not options)
