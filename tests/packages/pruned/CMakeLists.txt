cmake_minimum_required(VERSION 3.25)
project(pruned LANGUAGES CXX CUDA)

find_package(Kernshard CONFIG REQUIRED)
kernshard_add_library(kernels)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(pruned MODULE WITH_SOABI src/module.cpp)
target_link_libraries(pruned PRIVATE kernels)
install(TARGETS pruned DESTINATION .)
