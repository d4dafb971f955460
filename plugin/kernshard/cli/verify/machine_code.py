"""Reads machine code through cuobjdump."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kernshard.core.errors import KernshardError
from kernshard.driver.toolchain.nvcc import Nvcc
from kernshard.driver.toolchain.wheels import wheel_program

_INSTRUCTION = re.compile(r"^\s+/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;", re.M)


@dataclass(frozen=True)
class Cuobjdump:
    path: Path
    nvdisasm: Path

    @classmethod
    def find(cls, nvcc: Nvcc | None) -> "Cuobjdump":
        search = os.pathsep.join([*([str(nvcc.path.parent)] if nvcc else []), *os.get_exec_path()])
        names = ("cuobjdump", "nvdisasm")
        dump, disassembler = (shutil.which(n, path=search) or wheel_program(n) for n in names)
        if not dump or not disassembler:
            raise KernshardError(
                "verify needs cuobjdump and nvdisasm\n"
                "  Install them: pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm"
            )
        return cls(Path(dump), Path(disassembler))

    def __call__(self, *arguments: str | Path) -> str:
        """What it prints; nothing for a file with no device code."""
        env = os.environ | {"NVDISASM_PATH": str(self.nvdisasm.parent)}
        done = subprocess.run([self.path, *arguments], env=env, capture_output=True, text=True)
        if done.returncode and "does not contain device code" not in done.stderr:
            raise KernshardError(f"cuobjdump failed on {arguments[-1]}: {done.stderr.strip()}")
        return done.stdout

    def instructions(self, file: Path) -> dict[tuple[str, str], list[str]]:
        """Each kernel's instructions, by its image and its name."""
        kernels = {}
        for image, code in sections(self("-sass", file), r"^\s*code for (sm_\w+)"):
            for name, body in sections(code, r"^\s*Function : (\S+)"):
                listed = _INSTRUCTION.findall(body)
                kernels[plain(image), name] = [line for line in listed if line != "NOP"]
        return kernels


def sections(text: str, heading: str) -> list[tuple[str, str]]:
    """What the one group of `heading` matched, with the text up to the next heading."""
    parts = re.split(heading, text, flags=re.M)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def plain(image: str) -> str:
    """cuobjdump does not always show the suffix `f`. One file never has a number both ways."""
    return image.removesuffix("f")
