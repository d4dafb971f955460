cmake_minimum_required(VERSION 3.25)
project(tiered LANGUAGES CXX CUDA)

find_package(Kernshard CONFIG REQUIRED)
kernshard_add_library(kernels)
target_compile_definitions(kernels PRIVATE FROM_CMAKE=7)
install(TARGETS kernels DESTINATION .)
