"""What a build needs that this machine lacks, for the frontend to install."""

from packaging.specifiers import SpecifierSet
from scikit_build_core.program_search import best_program, get_cmake_programs

from kernshard.adapters.backend.invocation import Invocation
from kernshard.core.arch import split_list
from kernshard.driver.toolchain.nvcc import find_nvcc
from kernshard.driver.toolchain.wheels import TOOLKIT_REQUIREMENT

_CMAKE = ">=3.25"
_CMAKE_FOR_FAMILY_TARGETS = ">=3.31.8,!=4.0.0,!=4.0.1"


def extra_requirements(invocation: Invocation) -> list[str]:
    requirements = []
    if invocation.spec.uses_cuda and not find_nvcc(invocation.env, invocation.defines):
        requirements.append(TOOLKIT_REQUIREMENT)
    request = invocation.request
    words = split_list(request.text.lower()) if request else []
    versions = _CMAKE_FOR_FAMILY_TARGETS if any("f" in word for word in words) else _CMAKE
    if not best_program(get_cmake_programs(module=False), version=SpecifierSet(versions)):
        requirements.append(f"cmake{versions}")
    return requirements
