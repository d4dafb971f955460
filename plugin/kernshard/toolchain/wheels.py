"""NVIDIA's compiler and CUTLASS, from their wheels."""

import shutil
import tempfile
from importlib import metadata
from pathlib import Path

TOOLKIT_REQUIREMENT = "cuda-toolkit[nvcc,cccl]==13.0.*"
TOOLKIT_MARKER = "kernshard-toolkit"
"""Says that `kernshard clean` may remove the folder that holds it."""
_TOOLKIT_PARTS = (
    "nvidia-cuda-nvcc",
    "nvidia-nvvm",
    "nvidia-cuda-crt",
    "nvidia-cuda-runtime",
    "nvidia-cuda-cccl",
)
_TOOLKIT_ROOT = "nvidia/cu13"


def cutlass_root() -> Path | None:
    """The folder that holds CUTLASS's `include`, if `nvidia-cutlass` is installed."""
    try:
        return Path(
            str(metadata.distribution("nvidia-cutlass").locate_file("cutlass_library/source"))
        )
    except metadata.PackageNotFoundError:
        return None


def wheel_program(name: str) -> Path | None:
    """cuobjdump or nvdisasm, if its wheel is installed."""
    try:
        wheel = metadata.distribution(f"nvidia-cuda-{name}")
    except metadata.PackageNotFoundError:
        return None
    return Path(str(wheel.locate_file(f"{_TOOLKIT_ROOT}/bin/{name}")))


def assemble_toolkit(cache: Path) -> Path | None:
    """Lay the installed toolkit wheels out as CMake expects, and return their nvcc.

    The wheels lack `lib64` and `libcudart.so`. A copy gets them, since the environment may be
    the user's own, or a temporary one that a kept build folder outlives.
    """
    try:
        parts = [metadata.distribution(name) for name in _TOOLKIT_PARTS]
    except metadata.PackageNotFoundError:
        return None
    toolkit = cache / "toolkits" / "-".join(part.version for part in parts)
    if not toolkit.exists():
        toolkit.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=toolkit.parent) as scratch:
            staged = Path(scratch, "toolkit")
            for file in (file for part in parts for file in part.files or []):
                if file.is_relative_to(_TOOLKIT_ROOT):
                    copy = staged / file.relative_to(_TOOLKIT_ROOT)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file.locate(), copy)
            (staged / TOOLKIT_MARKER).touch()
            (staged / "lib64").symlink_to("lib")
            (staged / "lib/libcudart.so").symlink_to("libcudart.so.13")
            try:
                staged.rename(toolkit)
            except OSError:
                if not toolkit.exists():  # else another build finished the same copy first
                    raise
    return toolkit / "bin/nvcc"
