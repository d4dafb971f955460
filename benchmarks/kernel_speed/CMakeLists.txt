cmake_minimum_required(VERSION 3.25)
project(kernel_speed LANGUAGES CXX CUDA)

find_package(Kernshard CONFIG REQUIRED)
kernshard_add_library(tiered)
kernshard_add_library(batches SPEC batches.toml)
# The baseline has one set of gencodes, so it need not pay for the launcher.
set_property(TARGET batches PROPERTY _KERNSHARD_LAUNCHER "")

add_executable(kernel_speed kernel_speed.cpp)
target_link_libraries(kernel_speed PRIVATE tiered batches)
