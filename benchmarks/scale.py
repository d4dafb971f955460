"""Time and peak memory of Kernshard's own work, as projects grow.

Name the tables to print, by default all: commands, growth, dispatch.
"""

import os
import random
import shutil
import subprocess
import sys

import msgspec
from harness import scratch_folder, timed, write_project

from kernshard.core.records import VERSION, Job, Report, Tool
from kernshard.core.resources import cmake_folder
from kernshard.core.units import GIB, MIB

SETTINGS = '[tool.kernshard]\narchs = "80;86;89;90;100;120"\njobs = 64\n'
CMAKE = "project(p CXX CUDA)\nfind_package(Kernshard CONFIG REQUIRED)\nkernshard_add_library(k)"
# What kernshard_add_library runs.
CONFIGURE = [
    *("_configure", "--project=.", "--name=k", "--binary-dir=build", "--archs=", "--options="),
    *("--project-name=p", "--from-cmake=", "--from-backend=", "--from-torch="),
    f"--nvcc={os.environ.get('CUDACXX') or shutil.which('nvcc')}",
]
# A child's peak memory starts at its parent's, so a small process starts the command.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def family(name, sizes):
    """Its `where` reads three axes, and gives a third of the keys a second tier."""
    axes = {f"a{i}": list(range(size)) for i, size in enumerate(sizes)}
    return f"""
[tool.kernshard.families.{name}]
definitions = ["f.h"]
function = "f<{", ".join("{{ " + axis + " }}" for axis in axes)}>"
signature = "void()"
tiers = ["80", "90a"]
where = "tier == 80 or (a0 + a1 + a2) % 3 == 0"
axes = {{ {", ".join(f"{axis} = {values}" for axis, values in axes.items())} }}
"""


def with_families(folder, *families):
    write_project(folder, CMAKE, SETTINGS + "".join(families))
    (folder / "f.h").write_text("template <int...> void f() {}\n")


def with_keys(folder, count):
    with_families(folder, family("big", [max(count // 400, 1), min(count // 20, 20), 20]))


def with_axes(folder, count):
    with_families(folder, family("big", [5, 20, 20, *[1] * (count - 3)]))


def with_many_families(folder, count):
    with_families(folder, *(family(f"f{i}", [2, 4, 6]) for i in range(count)))


def with_sources(folder, count):
    """Files to pack, 20 to a folder, which reach a header for every five of them."""
    table = '[tool.kernshard.families.files]\nsources = "src/**/*.cu"\nexclude = "*_old.cu"\n'
    with_families(folder, table + "shard-size = 8\n")
    headers = [f"part{i}.h" for i in range(count // 5)]
    files = {f"include/{name}": "template <int N> int g() { return N; }\n" * 50 for name in headers}
    files["include/all.h"] = "".join(f'#include "{name}"\n' for name in headers)
    files["src/0/f_old.cu"] = ""
    for i in range(count):
        files[f"src/{i // 20}/f_{i}.cu"] = f"#include <all.h>\ntemplate int g<{i}>();\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def with_reports(folder, count):
    """Two builds on 64 cores, where memory would hold more jobs back. Ten files make a family."""
    for seed, name in enumerate(["report.json", "baseline.json"]):
        chance, free_at, jobs = random.Random(seed), [0.0] * 64, []
        for i in range(count):
            start, seconds = free_at[i % 64], chance.uniform(5, 60)
            free_at[i % 64] += seconds
            archs = [80, 86, 89, 90, 100, 120]
            jobs.append(
                Job(
                    *(f"src/f{i}.cu", start, start + seconds, seconds),
                    peak_bytes=chance.randrange(GIB // 2, 4 * GIB),
                    family=f"f{i // 10}",
                    shard=f"f{i}",
                    fingerprint=f"{i}-{seed * (i % 50 == 0)}",
                    output_bytes=6 * MIB,
                    image_bytes={f"sm_{arch}": MIB for arch in archs},
                    tools=[Tool("cicc", f"compute_{arch}", seconds / 8, GIB) for arch in archs],
                )
            )
        machine = {"job_limit": 64, "cores": 64, "memory_budget": 160 * GIB}
        report = Report(version=VERSION, wall_seconds=max(free_at), jobs=jobs, **machine)
        (folder / name).write_bytes(msgspec.json.encode(report))


def measure(folder, *arguments):
    """A cell for one command: the best time of up to three runs, and the peak memory."""
    env = os.environ | {"KERNSHARD_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-IS", "-c", STOPWATCH, sys.executable, "-m", "kernshard"]
    runs = []
    while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 0.7:
        output = subprocess.check_output([*command, *arguments], cwd=folder, env=env)
        runs.append(tuple(map(float, output.split())))
    seconds, kibibytes = min(runs)
    return f"{seconds:.2f} s, {kibibytes / 1024:.0f} MiB"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def commands():
    heading("Command", "40 keys, 20 compiles", "20,000 keys, 5,000 compiles")
    with scratch_folder() as small, scratch_folder() as large:
        for folder, keys, compiles in ((small, 40, 20), (large, 20_000, 5_000)):
            with_keys(folder, keys)
            with_reports(folder, compiles)
        for command in [
            *("--help", "cmake-dir", "schema", "clean", "plan", "plan --json"),
            *(f"report --format {name}" for name in ("text", "markdown", "html", "trace", "json")),
            "report --baseline baseline.json",
        ]:
            row(f"`{command}`", *(measure(folder, *command.split()) for folder in (small, large)))
        row("Configure, Kernshard's part", measure(small, *CONFIGURE), measure(large, *CONFIGURE))


def growth():
    heading("What grows", "Command", "Usual", "Ten times that")
    for what, write, usual, command in [
        ("keys", with_keys, 2_000, ["plan"]),
        ("axes", with_axes, 6, ["plan"]),
        ("families", with_many_families, 10, ["plan"]),
        ("files to pack", with_sources, 200, ["plan"]),
        ("compiles", with_reports, 2_000, ["report", "--baseline", "baseline.json"]),
    ]:
        cells = []
        for count in (usual, 10 * usual):
            with scratch_folder() as folder:
                write(folder, count)
                cells.append(measure(folder, *command))
        row(f"{usual:,} {what}", f"`{command[0]}`", *cells)


def dispatch():
    heading("Keys", "`plan --json`", "All of configure", "Compiling the dispatch", "Its header")
    for keys in (2_000, 20_000, 200_000):
        with scratch_folder() as project:
            with_keys(project, keys)
            options = (f"-DKernshard_ROOT={cmake_folder()}", "-DCMAKE_BUILD_TYPE=Release")
            plan = measure(project, "plan", "--json")
            configure = timed("cmake", "-GNinja", "-Bbuild", *options, cwd=project)
            target = "CMakeFiles/k.dir/kernshard/k/src/big-dispatch.cpp.o"
            compiling = timed("ninja", target, cwd=project / "build")
            header = (project / "build/kernshard/k/include/k/big.h").stat().st_size
            row(f"{keys:,}", plan, f"{configure:.1f} s", f"{compiling:.1f} s", f"{header:,} bytes")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (commands, growth, dispatch)}
    for name in sys.argv[1:] or tables:
        tables[name]()
