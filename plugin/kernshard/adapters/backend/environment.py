"""The environment in which scikit-build-core builds."""

from kernshard.adapters.backend.cmake_args import uses_ninja, with_arguments
from kernshard.adapters.backend.invocation import Invocation
from kernshard.adapters.cmake.configure import FROM_BACKEND
from kernshard.adapters.workspace import cache_folder
from kernshard.core.arch import format_targets, parse_targets, torch_list
from kernshard.core.errors import KernshardError
from kernshard.core.machine import spare_descriptors
from kernshard.core.resources import cmake_folder
from kernshard.driver.toolchain.nvcc import find_nvcc, inspect_nvcc
from kernshard.driver.toolchain.wheels import TOOLKIT_REQUIREMENT, assemble_toolkit
from kernshard.gate.policy import offered_commands
from kernshard.shards.targets import TORCH_FROM_BACKEND, Request, resolve_targets


def build_environment(invocation: Invocation) -> dict[str, str]:
    """Bad targets stop here, before CMake's own check."""
    spec, request = invocation.spec, invocation.request
    env = invocation.env | {
        FROM_BACKEND: "1",
        "KERNSHARD_JOBS": str(spec.settings.job_count),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(spec.settings.job_count),
    }
    architectures = ""
    if spec.uses_cuda:
        nvcc = find_nvcc(env, invocation.defines) or assemble_toolkit(cache_folder(spec.settings))
        if nvcc is None:
            raise KernshardError(
                "there is no nvcc on PATH, in CUDACXX or under CUDA_HOME\n"
                f"  Install a CUDA toolkit, or: pip install '{TOOLKIT_REQUIREMENT}'"
            )
        env["CUDACXX"] = env.get("CUDACXX") or str(nvcc)
        if request:
            targets = resolve_targets(request, inspect_nvcc(nvcc))
            architectures = format_targets(targets)
            # Without it find_package(Torch) guesses, for the project's other CUDA files.
            if not env.get("TORCH_CUDA_ARCH_LIST"):
                env["TORCH_CUDA_ARCH_LIST"] = env[TORCH_FROM_BACKEND] = torch_list(targets)
    elif request:
        architectures = _respelled(request)

    arguments = _gate_arguments(invocation)
    if request and architectures:
        # CMAKE_ARGS comes last on CMake's command line, so the clean spelling wins.
        arguments.append(f"-DCMAKE_CUDA_ARCHITECTURES={architectures}")
        if spec.uses_cuda:
            filled_in = "" if request.origin.startswith("-D") else architectures
            arguments.append(f"-D_KERNSHARD_ARCHITECTURES_FROM_BACKEND:INTERNAL={filled_in}")
    env["CMAKE_ARGS"] = with_arguments(env, arguments)
    if invocation.skbuild and uses_ninja(invocation.skbuild, env):
        # Ninja needs a descriptor for each.
        offered = f"-j{max(min(offered_commands(spec.settings.job_count), spare_descriptors()), 1)}"
        env["SKBUILD_BUILD_TOOL_ARGS"] = ";".join([offered, *invocation.skbuild.build.tool_args])
    return env


def _gate_arguments(invocation: Invocation) -> list[str]:
    hook = str(cmake_folder() / "detail/gate.cmake")
    includes = filter(None, [hook, invocation.defines.get("CMAKE_PROJECT_TOP_LEVEL_INCLUDES")])
    arguments = [f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={';'.join(includes)}"]
    if "CMAKE_PROJECT_INCLUDE" not in invocation.defines:
        arguments.append(f"-DCMAKE_PROJECT_INCLUDE={hook}")  # a project may set() the other
    return arguments


def _respelled(request: Request) -> str:
    """Targets for a project with no CUDA family. It may have no CUDA at all, so CMake judges."""
    try:
        return format_targets(parse_targets(request.text))
    except KernshardError:
        # PyTorch also knows names such as Ampere, and reads its variable itself.
        return "" if request.origin == "TORCH_CUDA_ARCH_LIST" else request.text
