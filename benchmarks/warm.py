"""Isolated `pip wheel` of 48 GEMMs after typical edits, beside scikit-build-core and ccache."""

import re
import shutil
import sys

from harness import ROOT, scratch_folder, timed

from kernshard.core.records import read_report


def checkout(folder, backend):
    """benchmarks/shipped, with the template's files in the project so that they can be edited."""
    shutil.copytree(ROOT / "kernel_templates/gemm_common", folder / "gemm_common")
    shutil.copy(ROOT / "benchmarks/library.cmake", folder)
    project = shutil.copytree(ROOT / "kernel_templates/weight_only_linear", folder / "project")
    shutil.copytree(ROOT / "benchmarks/shipped", project, dirs_exist_ok=True)
    spec = (project / "pyproject.toml").read_text().replace("kernshard.build", backend)
    family = re.sub(r'where = """.*?"""', "", (project / "family.toml").read_text(), flags=re.S)
    family = family.replace('["75", "80", "90a"]', '["80"]')
    (project / "pyproject.toml").write_text(spec.replace('template = "weight_only_linear"', family))
    return project


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


with scratch_folder() as scratch:
    pip = (sys.executable, "-m", "pip", "wheel", "--no-deps", "-f", scratch, "-w")
    timed(*pip, scratch, ROOT)
    for backend in ("kernshard.build", "scikit_build_core.build"):
        side = scratch / backend
        env = {
            "CMAKE_CUDA_ARCHITECTURES": "80;86;89;90;100;120",
            "CMAKE_CUDA_COMPILER_LAUNCHER": "ccache",
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CCACHE_DIR": side / "ccache",
            "KERNSHARD_CACHE_DIR": side / "cache",
            "KERNSHARD_REPORT_DIR": side,
        }

        def build(title, project, side=side, env=env, **more):
            seconds = timed(*pip, side / "dist", project, **env, **more)
            line = f"{side.name}, {title}: {seconds:.1f} s"
            if (side / "report.json").exists():
                report = read_report(side / "report.json")
                ran = [re.sub(r".*/", "", job.source) for job in report.jobs if not job.cached]
                hits = len(report.jobs) - len(ran)
                line += f", {report.wall_seconds:.1f} s of it building; {hits} hits; "
                line += f"compiled {ran if len(ran) < 8 else len(ran)}"
            print(line, flush=True)

        first = checkout(side / "first", backend)
        build("cold", first)
        build("nothing changed", first)
        build("fresh checkout", checkout(side / "elsewhere/second", backend))
        edit(first / "pyproject.toml", "[16, 64, 128]", "[16, 32, 64, 128]")
        build("one axis value added", first)
        edit(first / "epilogue.cuh", "int i = 0;", "int i = 0 * 0;")
        key = "dtype == 'f16' and tile == 16 and stages == 4 and epilogue == 'bias'"
        only = {"KERNSHARD_ONLY": key} if backend == "kernshard.build" else {}
        build("header edited, one key wanted", first, **only)

    # The backend's hook alone, in an environment that is named like an isolated one.
    python = scratch / "build-env-00000000/bin/python"
    timed(sys.executable, "-m", "venv", python.parents[1])
    timed(python, "-m", "pip", "install", *scratch.glob("*.whl"), "nvidia-cutlass")
    project = checkout(scratch / "hook", "kernshard.build")
    env = {"KERNSHARD_CACHE_DIR": scratch / "cache", "KERNSHARD_ARCHS": "80"}
    for backend, more in [
        ("kernshard.build", {}),
        ("scikit_build_core.build", {"SKBUILD_BUILD_DIR": scratch / "kept"}),
    ]:
        program = f"import {backend} as backend; backend.build_wheel({str(scratch / 'dist')!r})"
        times = [timed(python, "-c", program, cwd=project, **env, **more) for _ in range(4)]
        print(f"{backend}, hook alone with nothing to compile: {min(times):.2f} s")
