"""Decides which targets a build is for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from kernshard.core.arch import Arch, Target, parse_targets, split_list
from kernshard.core.errors import KernshardError, located
from kernshard.driver.toolchain.gpu import present_gpus
from kernshard.driver.toolchain.nvcc import Nvcc
from kernshard.spec import Spec

ARCH_VARIABLES = (
    "KERNSHARD_ARCHS",
    "CMAKE_CUDA_ARCHITECTURES",
    "CUDAARCHS",
    "TORCH_CUDA_ARCH_LIST",
)
TORCH_FROM_BACKEND = "_KERNSHARD_TORCH_FROM_BACKEND"
"""What the backend put into TORCH_CUDA_ARCH_LIST, which is then no source of its own."""
_HOW_TO_NAME = (
    '\n  Name the targets: set CMAKE_CUDA_ARCHITECTURES="80;90" in the environment,'
    '\n  archs = ["80", "90"] under [tool.kernshard], or --archs for a kernshard command.'
)


@dataclass(frozen=True)
class Request:
    """Targets as the user wrote them, and where."""

    text: str
    origin: str


def requested_targets(
    spec: Spec, env: Mapping[str, str], define: str = "", torch_define: str = ""
) -> Request | None:
    """The first source that names targets.

    The defines are CMake's CMAKE_CUDA_ARCHITECTURES and TORCH_CUDA_ARCH_LIST.
    """
    if torch_define:  # as for PyTorch, it hides the environment's
        env = {**env, "TORCH_CUDA_ARCH_LIST": torch_define}
    if env.get("TORCH_CUDA_ARCH_LIST") == env.get(TORCH_FROM_BACKEND):
        env = {**env, "TORCH_CUDA_ARCH_LIST": ""}
    if define.strip().upper() in {"OFF", "FALSE", "NO", "0"}:  # find_package(Torch) sets OFF
        define = ""
    sources = [
        Request(define, "-DCMAKE_CUDA_ARCHITECTURES"),
        *(Request(env.get(name, ""), name) for name in ARCH_VARIABLES),
        Request(spec.settings.archs_text, f"{spec.prefix}archs"),
    ]
    return next((request for request in sources if split_list(request.text)), None)


def resolve_targets(request: Request | None, nvcc: Nvcc | None) -> tuple[Target, ...]:
    """The requested targets, or else the GPU that is present; checked against `nvcc` if given."""
    if request is None:
        if not present_gpus():
            raise KernshardError(
                f"no CUDA architectures are named, and this machine has no GPU{_HOW_TO_NAME}"
            )
        request = Request("native", "this machine's GPU")
    keywords: dict[str, Callable[[], list[Target]]] = {
        "native": native_targets,
        "all": partial(_all, nvcc, majors_only=False),
        "all-major": partial(_all, nvcc, majors_only=True),
    }
    with located(request.origin):
        targets = parse_targets(request.text, keywords)
        if not targets:
            raise KernshardError(f"{request.text!r} names no target{_HOW_TO_NAME}")
        if nvcc:
            nvcc.check(target.arch for target in targets)
        real = {target.arch for target in targets if target.real}
        for arch in sorted(real):
            if arch.suffix == "f" and Arch(arch.number) in real:
                raise KernshardError(
                    f"nvcc cannot put {arch.number} and {arch} into one file\n"
                    f"  Keep {arch}: it runs on the same GPUs."
                )
    return targets


def native_targets() -> list[Target]:
    if gpus := present_gpus():
        return [Target(arch, virtual=False) for arch in gpus]
    raise KernshardError(f"'native' needs a GPU, and this machine has none{_HOW_TO_NAME}")


def _all(nvcc: Nvcc | None, majors_only: bool) -> list[Target]:
    """What `nvcc -arch=all` builds: every cubin, and PTX for the newest major."""
    if nvcc is None:
        raise KernshardError(f"only nvcc knows what 'all' means, and there is none{_HOW_TO_NAME}")
    plain = sorted(arch for arch in nvcc.archs if not arch.suffix)
    majors = [plain[0], *(arch for arch in plain if arch.number % 10 == 0)]
    return [Target(arch, virtual=arch == majors[-1]) for arch in (majors if majors_only else plain)]
