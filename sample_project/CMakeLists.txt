cmake_minimum_required(VERSION 3.25)
project(kernshard_sample LANGUAGES CXX CUDA)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

find_package(Kernshard CONFIG REQUIRED)
kernshard_add_library(kernels FAMILIES weight_only_linear)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(_ext csrc/module.cpp)
target_link_libraries(_ext PRIVATE kernels)

install(TARGETS _ext DESTINATION kernshard_sample)
