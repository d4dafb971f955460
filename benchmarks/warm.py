"""Isolated builds after everyday changes, beside scikit-build-core with ccache and with sccache.

The other sides get the same shards, a build folder that is kept, and CUTLASS at a path that stays.
Nothing of Kernshard's runs around their compiles. ccache gets the tiers too, and sccache, which
fails on them, Kernshard's best layout without. Kernshard gets CUTLASS as a build requirement, in a
new folder for every build.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from statistics import geometric_mean

import psutil
from harness import ROOT, scratch_folder, timed

from kernshard.adapters.cmake.configure import LAYOUT
from kernshard.core.records import read_report
from kernshard.driver.toolchain.wheels import cutlass_root

TARGETS = "80;86;89;90;100;120"
ON_AN_EXISTING_TIER = "87"
# For each family: its kernel header, an edit to the host code there, and one key.
FAMILIES = {
    "shipped": (
        "linear.cuh",
        ("a.m == 0 || a.n == 0", "a.n == 0 || a.m <= 0"),
        "dtype == 'f16' and tile == 16 and stages == 4 and epilogue == 'bias'",
    ),
    "stock": (
        "gemm.cuh",
        ("{1.0f, 0.0f}", "{2.0f, 0.0f}"),
        "dtype == 'f16' and tile == 64 and stages == 4 and activation == 'ReLu'",
    ),
}


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


class Side:
    def __init__(self, name, scratch):
        self.name, self.folder, self.wheels = name, scratch / name, scratch / "wheels"
        self.is_ours = name == "kernshard"
        (self.folder / "tmp").mkdir(parents=True)
        self.env = {
            "CMAKE_CUDA_ARCHITECTURES": TARGETS,
            "KERNSHARD_CACHE_DIR": self.folder / "cache",
            "KERNSHARD_REPORT_DIR": self.folder,
            "TMPDIR": self.folder / "tmp",
            "UV_NATIVE_TLS": 1,
            "PIP_COMPILE": "false",  # it takes longer than most of these builds
            **dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), self.wheels),
            **({} if self.is_ours else self._with_cache()),
        }
        self.project = self.checkout("first")

    def _with_cache(self):
        cores = os.cpu_count()
        return {
            **{f"CMAKE_{n}_COMPILER_LAUNCHER": shutil.which(self.name) for n in ("CUDA", "CXX")},
            "CMAKE_ARGS": "-DKERNSHARD_GATE=OFF",
            "KERNSHARD_STORE": 0,
            LAYOUT: "no-tiers" if self.name == "sccache" else "kernshard",
            "KERNSHARD_JOBS": cores,  # so that they have the same files at any job count
            "CMAKE_BUILD_PARALLEL_LEVEL": cores,
            "CUDAFLAGS": f"--threads={cores}",
            "CUTLASS_ROOT": "" if options.same_cutlass else cutlass_root(),
            "SKBUILD_BUILD_DIR": "build/{wheel_tag}",
            "CCACHE_DIR": self.folder / "ccache",
            "CCACHE_BASEDIR": self.folder,
            "CCACHE_DEPEND": 1,  # or it misses edits that `nvcc -E` does not show
            "CCACHE_NOHASHDIR": 1,
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
            "SCCACHE_DIR": self.folder / "sccache",
            "SCCACHE_BASEDIRS": ":".join(str(self.folder / n) for n in ("first", "else/where")),
            "SCCACHE_SERVER_UDS": self.folder / "sccache.socket",
            "SCCACHE_IDLE_TIMEOUT": 0,
        }

    def checkout(self, name):
        """The family's benchmark, with all its files in the project so that they can be edited."""
        project = shutil.copytree(ROOT / "benchmarks" / options.family, self.folder / name)
        shutil.copy(ROOT / "benchmarks/library.cmake", project)
        edit(project / "CMakeLists.txt", "../", "")
        spec = project / "pyproject.toml"
        if options.family == "shipped":
            template = ROOT / "kernel_templates/weight_only_linear"
            shutil.copytree(template, project, dirs_exist_ok=True)
            shutil.copytree(template.with_name("gemm_common"), project / "gemm_common")
            edit(project / "kernshard-costs.json", template.name, "linear")
            for file in filter(os.path.isfile, project.iterdir()):
                file.write_text(file.read_text().replace("../gemm_common", "gemm_common"))
            family = (project / "family.toml").read_text()
            family = re.sub(r'where = """.*?"""', "", family, flags=re.S)
            edit(spec, f'template = "{template.name}"', family.replace('"75", "80", "90a"', '"80"'))
        elif options.quarter:
            edit(spec, '"Identity", "ReLu", "GELU_taylor", "SiLu"', '"ReLu"')
        if not self.is_ours:
            edit(spec, '"kernshard.build"', '"scikit_build_core.build"')
            no_launcher = "set_property(TARGET kernels PROPERTY _KERNSHARD_LAUNCHER env)"
            edit(project / "library.cmake", "file(", f"{no_launcher}\nfile(")
        spec.write_text(spec.read_text() + '\n[tool.scikit-build]\nsdist.exclude = ["build"]\n')
        return project

    def pip(self, project=None, python=sys.executable):
        return python, "-m", "pip", "wheel", "--no-deps", "-w", self.folder, project or self.project

    def build(self, *command, **env):
        return timed(*(command or self.pip()), **self.env | env)

    def steps(self):
        """What ran for the shards of the last build, besides the preprocessor, and for the rest."""
        jobs = read_report(self.folder / "report.json").jobs
        tools = Counter(t.name for j in jobs if j.shard for t in j.tools if t.name != "preprocess")
        others = sum(not job.shard and not job.cached for job in jobs)
        return ", ".join(
            f"{n} {name}" for name, n in [*tools.items(), ("other files", others)] if n
        )

    def start_or_stop_server(self, verb):
        if self.name == "sccache":
            self.build("sccache", f"--{verb}-server")


def cold(side):
    side.cold_seconds = side.build()
    return side.cold_seconds


def nothing(side):
    return side.build()


def touch(side):
    for file in side.project.rglob("*.cuh"):
        file.touch()
    return side.build()


def new_job_number(side):
    return side.build(CMAKE_BUILD_PARALLEL_LEVEL=os.cpu_count() + 1, BUILD_NUMBER=2)


def only_in_between(side):
    own_folder = {} if side.is_ours else {"SKBUILD_BUILD_DIR": "build/only"}
    side.build(KERNSHARD_ONLY=FAMILIES[options.family][2], **own_folder)
    return side.build()


def checkout_elsewhere(side):
    return side.build(*side.pip(side.checkout("else/where")))


def sdist(side):
    side.build(sys.executable, "-m", "build", "-ns", "-o", side.folder, side.project)
    return side.build(*side.pip(next(side.folder.glob("*.tar.gz"))))


def another_python(side):
    return side.build(*side.pip(python=options.another_python))


def uv(side):
    return side.build(
        "uv", "build", "--wheel", "-p", sys.executable, "-o", side.folder, side.project
    )


def debians_pip(side):
    return side.build(*side.pip(python=options.debians_python))


def comment(side):
    edit(side.project / FAMILIES[options.family][0], "#pragma once\n", "#pragma once\n// More.\n")
    return side.build()


def host_only_edit(side):
    header, change, _ = FAMILIES[options.family]
    edit(side.project / header, *change)
    return side.build()


def one_more_target(side):
    return side.build(CMAKE_CUDA_ARCHITECTURES=f"{TARGETS};{ON_AN_EXISTING_TIER}")


def kill(side):
    """Of a cold build, when 60% of its time has passed."""
    side.start_or_stop_server("stop")
    for folder in ("cache", "ccache", "sccache", "first/build"):
        shutil.rmtree(side.folder / folder, ignore_errors=True)
    side.start_or_stop_server("start")
    env = os.environ | {name: str(value) for name, value in side.env.items()}
    with subprocess.Popen(side.pip(), env=env, stdout=subprocess.DEVNULL) as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.6 * side.cold_seconds)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        servers = [p for p in psutil.process_iter(["name"]) if p.info["name"] == side.name]
        for server in servers if side.name == "sccache" else ():
            with suppress(psutil.Error):
                if server.environ().get("SCCACHE_DIR") == env["SCCACHE_DIR"]:
                    family += [server, *server.children(True)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for member in family:
                with suppress(psutil.Error):
                    member.send_signal(number)
    side.start_or_stop_server("start")
    return side.build()


ROWS = [
    [nothing, touch, new_job_number, only_in_between],
    [checkout_elsewhere, sdist, another_python, uv, debians_pip],
    *([case] for case in (comment, host_only_edit, one_more_target, kill)),
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("family", choices=FAMILIES)
parser.add_argument("--quarter", action="store_true", help="12 of the stock family's 48 keys")
parser.add_argument("--sides", default="kernshard,ccache,sccache")
parser.add_argument("--cases", nargs="+", help="such as comment; by default all")
parser.add_argument("--same-cutlass", action="store_true", help="a build requirement for all sides")
parser.add_argument("--another-python", required=True, help="of another version, with pip")
parser.add_argument("--debians-python", default="/usr/bin/python3")
options = parser.parse_args()

with scratch_folder() as scratch:
    timed(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", scratch / "wheels", ROOT)
    ours, *others = sides = [Side(name, scratch) for name in options.sides.split(",")]

    def measure(case):
        """Prints the case's line, and returns how much faster ours is than the better other."""
        seconds = [case(side) for side in sides]
        factor = min(seconds[1:] or seconds) / seconds[0]
        times = " | ".join(f"{each:.1f} s" for each in seconds)
        name = case.__name__.replace("_", " ")
        print(f"| {name} | {times} | {factor:.2f}x | {ours.steps() or 'nothing'} |", flush=True)
        return factor

    for side in others:
        side.start_or_stop_server("start")
    try:
        print(f"| After | {' | '.join(side.name for side in sides)} | Factor | Kernshard ran |")
        measure(cold)
        rows = [[c for c in row if c.__name__ in (options.cases or [c.__name__])] for row in ROWS]
        factors = [geometric_mean([measure(case) for case in row]) for row in rows if row]
        print(f"The rows: {', '.join(f'{factor:.2f}x' for factor in factors)}")
        print(f"Their geometric mean: {geometric_mean(factors):.2f}x")
    finally:
        for side in others:
            side.start_or_stop_server("stop")
