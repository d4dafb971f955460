"""NVIDIA's compiler and CUTLASS, from their wheels."""

import fcntl
import shutil
from contextlib import suppress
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
    the user's own, or a temporary one whose path would differ in every build.
    """
    try:
        parts = [metadata.distribution(name) for name in _TOOLKIT_PARTS]
    except metadata.PackageNotFoundError:
        return None
    toolkit = cache / "toolkits" / "-".join(part.version for part in parts)
    toolkit.mkdir(parents=True, exist_ok=True)
    with (toolkit / TOOLKIT_MARKER).open("a") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        for file in (file for part in parts for file in part.files or []):
            if file.is_relative_to(_TOOLKIT_ROOT):
                _copy_unless_whole(Path(file.locate()), toolkit / file.relative_to(_TOOLKIT_ROOT))
        for link, target in (("lib64", "lib"), ("lib/libcudart.so", "libcudart.so.13")):
            with suppress(FileExistsError):
                (toolkit / link).symlink_to(target)
    return toolkit / "bin/nvcc"


def _copy_unless_whole(source: Path, copy: Path) -> None:
    """An earlier copy may have been cut short, before its end or before its mode was set."""
    wanted = source.stat()
    with suppress(FileNotFoundError):
        found = copy.stat()
        if found.st_size == wanted.st_size and not (found.st_mode ^ wanted.st_mode) & 0o100:
            return
        copy.unlink()
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, copy)
