"""What Kernshard adds to a cold build of files that have nothing to gain.

Usage: overhead.py cpp|cu FILES FUNCTIONS ROUNDS
"""

import os
import sys

from harness import cold_build, scratch_folder, write_project

from kernshard.core.machine import usable_cores

suffix = sys.argv[1]
files, functions, rounds = map(int, sys.argv[2:])
LANGUAGE, HEADERS, FUNCTION = {
    "cpp": (
        "CXX",
        "#include <algorithm>\n#include <vector>\n",
        "int f{0}(std::vector<int>& v) {{ std::sort(v.begin(), v.end(), "
        "[](int a, int b) {{ return a % {1} < b % {1}; }}); return v[0]; }}\n",
    ),
    "cu": (
        "CUDA",
        "#include <cub/block/block_radix_sort.cuh>\n",
        "__global__ void f{0}(int (*v)[{1}]) {{ "
        "cub::BlockRadixSort<int, 128, {1}>().Sort(v[threadIdx.x]); }}\n",
    ),
}[suffix]

with scratch_folder() as scratch:
    project = scratch / "project"
    write_project(
        project,
        f"set(CMAKE_CUDA_ARCHITECTURES 80)\nproject(p {LANGUAGE})\n"
        f"file(GLOB all *.{suffix})\nadd_library(all_files SHARED ${{all}})",
    )
    for file in range(files):
        body = "".join(FUNCTION.format(f"{file}_{n}", n + 3) for n in range(functions))
        (project / f"file{file}.{suffix}").write_text(HEADERS * bool(functions) + body)

    jobs = usable_cores()
    times = {"scikit_build_core.build": [], "kernshard.build": []}
    for round_ in range(rounds):
        for backend in sorted(times, reverse=round_ % 2):
            before = sum(os.times()[2:4])
            cache = scratch / f"cache{round_}"
            seconds, report = cold_build(project, cache, backend, CMAKE_BUILD_PARALLEL_LEVEL=jobs)
            cpu = sum(os.times()[2:4]) - before
            times[backend].append(seconds)
            line = (
                f"{backend}: {seconds:.2f} s, {cpu:.0f} CPU s, {1 - cpu / seconds / jobs:.1%} idle"
            )
            if report:
                own = cpu - report.cpu_seconds
                line += f", {report.cpu_seconds / files:.2f} s a file, {own:.1f} CPU s outside jobs"
            print(line, flush=True)
    stock, ours = (sum(values) / rounds for values in times.values())
    print(
        f"{jobs} jobs: {ours / stock - 1:+.1%}, {1e3 * (ours - stock) * jobs / files:+.0f} ms a job"
    )
