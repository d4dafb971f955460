cmake_minimum_required(VERSION 3.25)
project(torch_scale LANGUAGES CXX CUDA)

find_package(Kernshard CONFIG REQUIRED)

# The shards do not link to PyTorch, so none of them pays for its headers.
kernshard_add_library(kernels)

# Without NO_PYTHON this would be a module to import, as a pybind11 binding needs.
kernshard_add_torch_extension(operators NO_PYTHON csrc/operators.cpp)
target_link_libraries(operators PRIVATE kernels)
install(TARGETS operators DESTINATION torch_scale)
