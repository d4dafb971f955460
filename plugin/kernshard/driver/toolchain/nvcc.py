"""Finds nvcc, and asks it what it can build."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from kernshard.core.arch import Arch, parse_tier
from kernshard.core.errors import KernshardError

_RENAMED_IN_CUDA_13 = {101: 110}


@dataclass(frozen=True)
class Nvcc:
    path: Path
    version: str
    archs: frozenset[Arch]
    default: Arch
    """What it builds when it is given no architecture."""

    def check(self, archs: Iterable[Arch]) -> None:
        """Refuse the architectures that this nvcc does not know."""
        if unknown := sorted(set(archs) - self.archs):
            raise KernshardError(*map(self._refusal, unknown))

    def _refusal(self, arch: Arch) -> str:
        renamed = Arch(_RENAMED_IN_CUDA_13.get(arch.number, 0), arch.suffix)
        way_out = (
            f"Since CUDA 13, {arch} is called {renamed}."
            if renamed in self.archs
            else f"It supports {', '.join(map(str, sorted(self.archs)))}."
        )
        return f"nvcc {self.version} ({self.path}) cannot build for {arch}\n  {way_out}"


def find_nvcc(env: Mapping[str, str], defines: Mapping[str, str]) -> Path | None:
    """The nvcc that the user named, or else one that is installed."""
    for source, named in (
        ("CMAKE_CUDA_COMPILER", defines.get("CMAKE_CUDA_COMPILER", "").split(";")[0]),
        ("CUDACXX", env.get("CUDACXX", "")),
    ):
        if named.strip():
            # CUDACXX may carry options after the program.
            for program in (named, named.split()[0]):
                if found := shutil.which(program, path=env.get("PATH")):
                    return Path(found).absolute()
            raise KernshardError(f"{source}: there is no program {named!r}")

    def folders(*roots: str | None) -> list[str]:
        return [f"{root}/bin" for root in roots if root]

    search = [
        *folders(defines.get("CUDAToolkit_ROOT"), env.get("CUDAToolkit_ROOT")),
        env.get("PATH", ""),
        *folders(env.get("CUDA_PATH"), env.get("CUDA_HOME"), "/usr/local/cuda"),
    ]
    found = shutil.which("nvcc", path=":".join(search))
    return Path(found).absolute() if found else None


def inspect_nvcc(path: Path) -> Nvcc:
    def ask(option: str) -> str:
        return subprocess.run([path, option], capture_output=True, text=True).stdout

    version = re.search(r"release (\d+\.\d+)", ask("--version"))
    # --list-gpu-code leaves out the architectures with a suffix; the help lists them all.
    usage = ask("--help")
    archs = frozenset(map(parse_tier, re.findall(r"'sm_(\d+[af]?)'", usage)))
    if not version or not archs:
        raise KernshardError(f"{path} does not answer as nvcc does; Kernshard needs NVIDIA's nvcc")
    default = Arch(52) if Arch(52) in archs else min(archs)
    return Nvcc(path, version[1], archs, default)


def host_compiler_problem(
    nvcc: Path, env: Mapping[str, str], defines: Mapping[str, str]
) -> str | None:
    """Why nvcc cannot work with the host compiler that CMake gives it, if it cannot."""
    host = env.get("CUDAHOSTCXX") or defines.get("CMAKE_CUDA_HOST_COMPILER")  # in CMake's order
    flags = defines.get("CMAKE_CUDA_FLAGS", env.get("CUDAFLAGS", "")).split()
    command = [str(nvcc), *flags, *([f"-ccbin={host}"] if host else []), "-E", "-x=cu", os.devnull]
    said = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace").stderr
    if refusal := re.search(r"unsupported \w+ version![^!]*", said):
        cause = refusal[0]
    elif "Failed to preprocess host compiler properties" in said:
        cause = said.splitlines()[0]
    else:
        return None
    newest = re.search(r"gcc versions later than (\d+)", cause)
    which = f"the host compiler {host}" if host else "its default host compiler"
    example = f"g++-{newest[1]}" if newest else "g++"
    return (
        f"{nvcc} cannot use {which}: {cause}\n"
        f"  Install one that this nvcc supports, and name it, as in CUDAHOSTCXX={example}."
    )
