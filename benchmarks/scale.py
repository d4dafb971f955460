"""Planning, generating and compiling the dispatch of very large families."""

import sys

from harness import scratch_folder, timed, write_project

from kernshard.resources import cmake_folder

SPEC = """
[tool.kernshard]
archs = "80;86;89;90;100;120"
jobs = 64
[tool.kernshard.families.big]
definitions = ["big.h"]
function = "f<{{{{ a }}}}, {{{{ b }}}}, {{{{ c }}}}>"
signature = "void()"
tiers = ["80", "90a"]
where = "tier == 80 or (a + b + c) % 3 == 0"
axes = {{ a = {a}, b = {twenty}, c = {twenty} }}
"""

for keys in (2_000, 20_000, 200_000):
    with scratch_folder() as project:
        spec = SPEC.format(a=list(range(keys // 400)), twenty=list(range(20)))
        cmake = (
            "project(p CXX CUDA)\nfind_package(Kernshard CONFIG REQUIRED)\nkernshard_add_library(k)"
        )
        write_project(project, cmake, spec)
        (project / "big.h").touch()
        plan = timed(sys.executable, "-m", "kernshard", "plan", "--json", cwd=project)
        line = f"{keys:,} keys: plan {plan:.2f} s"
        configure = timed(
            "cmake",
            "-GNinja",
            "-Bbuild",
            f"-DKernshard_ROOT={cmake_folder()}",
            "-DCMAKE_BUILD_TYPE=Release",
            cwd=project,
        )
        dispatch = timed(
            "ninja", "CMakeFiles/k.dir/kernshard/k/src/big-dispatch.cpp.o", cwd=project / "build"
        )
        header = (project / "build/kernshard/k/include/k/big.h").stat().st_size
        print(
            f"{line}, configure {configure:.1f} s, dispatch {dispatch:.1f} s, header {header} bytes"
        )
