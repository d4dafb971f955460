"""The build backend, through pip and build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, Project, built_images, planned_images, run

from kernshard.adapters.backend.invocation import read_invocation
from kernshard.core.arch import format_targets, parse_targets

IMAGES_80_90 = {"sm_80", "sm_90", "compute_75", "compute_80"}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("arguments", "env"),
    [
        (["-Ccmake.args=-DCMAKE_CUDA_ARCHITECTURES=80;90;-DOTHER=1"], {}),
        (["-Ccmake.define.CMAKE_CUDA_ARCHITECTURES=80, 90"], {"KERNSHARD_ARCHS": "75"}),
        (["-Ckernshard.archs=8.0 9.0+PTX", "-Ckernshard.jobs=3"], {"KERNSHARD_ARCHS": "75"}),
        ([], {"CMAKE_CUDA_ARCHITECTURES": "80;90"}),
    ],
)
def test_both_targets_arrive_however_they_are_given(package, arguments, env):
    project = package("images")
    project.pip_wheel("-Cbuild.targets=app", *arguments, env=env)
    assert set(built_images(project.unpacked() / "images/app")) == IMAGES_80_90


@pytest.mark.parametrize(
    ("given", "targets"),
    [
        ("-DCMAKE_CUDA_ARCHITECTURES:STRING=80-real;90a;;100f;-G;Ninja", "80-real;90a;100f"),
        ("-DA=1;-DCMAKE_CUDA_ARCHITECTURES=sm_80;SM_90", "80;90"),
        ("-DTORCH_CUDA_ARCH_LIST=8.0;9.0+PTX;-DA=1", "80-real;90"),
    ],
)
def test_no_list_of_targets_is_cut_at_its_semicolon(package, given, targets):
    call = read_invocation(package("images").root, {"cmake.args": given}, {}, "wheel")
    assert format_targets(parse_targets(call.request.text)) == targets
    assert all(word.startswith("-") or word == "Ninja" for word in call.skbuild.cmake.args)


def test_a_list_of_targets_ends_at_the_next_define(package):
    env = {"SKBUILD_CMAKE_DEFINE": "CMAKE_CUDA_ARCHITECTURES=80;90;A=1"}
    call = read_invocation(package("images").root, {}, env, "wheel")
    assert call.defines == {"CMAKE_CUDA_ARCHITECTURES": "80 90", "A": "1"}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("targets", "message"),
    [("20;80", "cannot build for 20\n"), ("native", 'set CMAKE_CUDA_ARCHITECTURES="80;90"')],
)
def test_a_bad_target_stops_before_cmake(package, targets, message):
    project = package("images")
    env = {"CMAKE_CUDA_ARCHITECTURES": targets, "CUDA_VISIBLE_DEVICES": ""}
    project.wheel(env, fails=True, report=False)
    assert project.output.startswith("error: CMAKE_CUDA_ARCHITECTURES: ")
    assert message in project.output


def test_a_missing_project_table_is_named(package):
    project = package("quick")
    project.edit("pyproject.toml", "[project]", "[tool.other]")
    project.wheel(fails=True, report=False)
    assert project.output.startswith("error: pyproject.toml: there is no [project] table")


def test_an_unknown_setting_gets_a_suggestion(package):
    output = package("plain_cxx").pip_wheel("-Ckernshard.job=2", fails=True)
    assert "Did you mean 'jobs'?" in output


@pytest.mark.cuda
def test_a_family_with_no_kernel_for_the_targets_imports_and_says_so(package):
    project = package("pruned")
    output = project.pip_wheel(env={"CMAKE_CUDA_ARCHITECTURES": "120"})
    assert "warning: blackwell: target 120 is not covered" in output
    program = "import pruned\ntry: pruned.call()\nexcept RuntimeError as error: print(error)"
    message = run(sys.executable, "-c", program, cwd=project.unpacked())
    assert message.startswith("kernels::blackwell: no kernel for tile=64")
    assert "0 of 2 keys were built for targets 120, from tiers 100a" in message


def test_a_cxx_project_builds_from_its_sdist_whatever_cuda_settings_are_about(package):
    project = package("plain_cxx")
    env = {"CUDACXX": "/no/such/nvcc", "TORCH_CUDA_ARCH_LIST": "Kepler"}
    run(sys.executable, "-m", "build", "-n", "-o", project.work / "dist", project.root, env=env)
    assert run(project.unpacked() / "plain_cxx/app").startswith("plain\n")


@pytest.mark.cuda
def test_an_editable_install_follows_its_spec(package):
    project = package("pruned")
    project.append("pyproject.toml", '[tool.kernshard]\narchs = "120"\n')
    site = project.work / "site"
    settings = ["-Ceditable.rebuild=true", f"-Cbuild-dir={project.build_dir}"]
    install = ["install", "--no-build-isolation", "--no-deps", "--target", site, *settings]
    run(sys.executable, "-m", "pip", *install, "-e", project.root)
    project.edit("pyproject.toml", 'archs = "120"', 'archs = "100a"')
    program = f"import site; site.addsitedir({str(site)!r}); import pruned; print(pruned.__file__)"
    module = run(sys.executable, "-c", program).splitlines()[-1]
    assert set(built_images(module)) == {"sm_100a"}
    assert "blackwell" in [job.family for job in project.report().jobs]  # it ran under a gate


@pytest.mark.network
def test_kernshard_from_a_git_url_builds_a_project(package, tmp_path):
    clone = tmp_path / "clone"
    for name in ("plugin", "cmake", "kernel_templates"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    git = ("git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Kernshard"]):
        run(*git, *step)
    project = package("plain_cxx")
    project.edit("pyproject.toml", '["kernshard"]', f'["kernshard @ git+file://localhost{clone}"]')
    project.pip_wheel(wheelhouse=project.root)
    assert run(project.unpacked() / "plain_cxx/app").startswith("plain\n")


@pytest.mark.network
def test_kernshard_from_its_wheel_serves_plain_cmake(package, wheelhouse, tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv, "install", *wheelhouse.glob("*.whl"))
    root = run(venv / "bin/kernshard", "cmake-dir").strip()
    project = package("plain_cxx")
    project.configure(f"-DKernshard_ROOT={root}")
    project.build()
    assert str(venv) in project.built("library.cmake").read_text()
    assert run(project.built("app")).startswith("plain\n")

    project.append("CMakeLists.txt", "target_link_libraries(kernels PUBLIC Kernshard::cutlass)\n")
    assert "Add nvidia-cutlass to build-system.requires" in project.build(fails=True)


@pytest.mark.cuda
@pytest.mark.network
def test_without_nvcc_the_backend_gets_nvidias_wheels(package, wheelhouse, monkeypatch):
    for name in ("CUDACXX", "CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"):
        monkeypatch.delenv(name, raising=False)
    folders = [f for f in os.environ["PATH"].split(":") if not Path(f, "nvcc").exists()]
    if not shutil.which("c++", path=":".join(folders)):
        pytest.skip("nvcc shares a folder with the C++ compiler, so it cannot be hidden")
    hide = []
    if Path("/usr/local/cuda").exists():
        hide = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /usr/local/cuda && "$@"', "sh"]
        if subprocess.run([*hide, "true"], capture_output=True).returncode:
            pytest.skip("hiding /usr/local/cuda needs a mount namespace")
    project = package("images")
    pip = (sys.executable, "-m", "pip", "wheel", "-v", "--no-deps", "-f", wheelhouse)
    env = {"PATH": ":".join(folders), "CMAKE_CUDA_ARCHITECTURES": "80;90"}
    output = run(*hide, *pip, "-w", project.work / "dist", project.root, env=env)
    assert f"{os.environ['KERNSHARD_CACHE_DIR']}/toolkits/" in output
    assert set(built_images(project.unpacked() / "images/app")) == IMAGES_80_90


@pytest.mark.cuda
@pytest.mark.network
def test_the_sample_has_exactly_the_planned_images_and_imports_without_a_gpu(wheelhouse, tmp_path):
    sample = Project(ROOT / "sample_project", work=tmp_path)
    env = {"CMAKE_CUDA_ARCHITECTURES": "80;90;90a-real", "CUDA_VISIBLE_DEVICES": ""}
    env["KERNSHARD_ONLY"] = "dtype == 'f16' and tile == 64 and epilogue in ['bias', 'gelu']"
    sample.pip_wheel(wheelhouse=wheelhouse, env=env)
    site = sample.unpacked()
    planned = planned_images(sample.plan(env=env))
    assert set(planned) == {"sm_80", "sm_90", "sm_90a", "compute_80"}
    assert built_images(next(site.rglob("_ext*.so"))) == planned
    output = run(sys.executable, "-S", "-m", "kernshard_sample", cwd=site, env=env)
    assert "weight_only_linear: 5 kernels built" in output
    assert "fused_linear: 2 kernels built" in output
    assert "\n0 of them can run" in output
