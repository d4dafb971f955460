"""Projects of many small families, each with its own program, so that one build judges them all."""

import re
import subprocess

from support import ROOT, Project, run

PRETEND = ROOT / "tests/pretend_runtime.cpp"
WRAPPED = ",".join(f"--wrap={n}" for n in re.findall(r"__wrap_(\w+)\(", PRETEND.read_text()))
_MAIN = """
#include <cstdio>
#include <lib_NAME/NAME.h>
int main() {
  for (int round = 0; round < 2; ++round)
    for (auto key : lib_NAME::NAME::built()) std::printf("%d ", lib_NAME::NAME::get(key)());
}
"""


class Families(Project):
    def __init__(self, root, language):
        super().__init__(root)
        self.root.mkdir()
        self.is_cuda = language == "cuda"
        self.language, self.names = language, []
        cmake = [
            "cmake_minimum_required(VERSION 3.25)",
            f"project(families LANGUAGES CXX {'CUDA' * self.is_cuda})",
            "find_package(Kernshard CONFIG REQUIRED)",
        ]
        if self.is_cuda:
            cmake += [
                f'add_library(pretend OBJECT "{PRETEND}")',
                f"target_link_options(pretend INTERFACE LINKER:{WRAPPED})",
            ]
        self.append("CMakeLists.txt", "\n".join(cmake) + "\n")

    def add(self, name, header, keys=4, more="", program=True):
        """A `function` family of the header's `template <int N> int op()`."""
        table = f'function = "op<{{{{ n }}}}>"\nsignature = "int()"\naxes.n = {list(range(keys))}'
        self.add_table(name, header, f"{table}\n{more}", _MAIN.replace("NAME", name) * program)

    def add_table(self, name, header, table, main=""):
        self.names.append(name)
        (self.root / f"{name}.h").write_text(header)
        self.append(
            "kernshard.toml",
            f'[families.{name}]\nlanguage = "{self.language}"\ndefinitions = "{name}.h"\n{table}\n',
        )
        self.append("CMakeLists.txt", f"kernshard_add_library(lib_{name} FAMILIES {name})\n")
        if main:
            (self.root / f"{name}.cpp").write_text(main)
            self.append(
                "CMakeLists.txt",
                f"add_executable({name} {name}.cpp)\n"
                f"target_link_libraries({name} PRIVATE lib_{name} {'pretend' * self.is_cuda})\n",
            )

    def outcomes(self, *defines, jobs=1, archs="80-real", env=None):
        """For each family what its program prints, or else the variables that were refused."""
        env = {"KERNSHARD_JOBS": str(jobs), **(env or {})}
        self.configure(f"-DCMAKE_CUDA_ARCHITECTURES={archs}", *defines, env=env)
        command = ["cmake", "--build", self.build_dir, "-j3", "--", "-k0"]
        self.output = subprocess.run(command, capture_output=True, text=True).stdout
        refused = re.findall(r"^error: families\.(\w+): `(\S+)`", self.output, re.M)

        def outcome(name):
            if variables := {variable for family, variable in refused if family == name}:
                return variables
            assert (self.build_dir / f"liblib_{name}.a").exists(), self.output[-6000:]
            return run(self.build_dir / name) if (self.root / f"{name}.cpp").exists() else ""

        return {name: outcome(name) for name in self.names}

    def shard_count(self, name):
        return len(list(self.build_dir.glob(f"kernshard/lib_{name}/src/{name}_*")))

    def as_one_file(self, name, keys=4):
        """What the family's program prints without Kernshard."""
        calls = "".join(f'std::printf("%d ", op<{n}>());' for n in range(keys))
        source = self.work / f"one_{name}.{'cu' if self.is_cuda else 'cpp'}"
        source.write_text(
            f'#include <cstdio>\n#include "{self.root / name}.h"\nint main() {{ {calls} {calls} }}'
        )
        pretend = next(self.build_dir.rglob("pretend_runtime.cpp.o"), "")
        compiler = ["nvcc", "-arch=sm_80", pretend, "-Xlinker", WRAPPED] if pretend else ["c++"]
        run(*compiler, "-std=c++17", source, "-o", source.with_suffix(""))
        return run(source.with_suffix(""))
