cmake_minimum_required(VERSION 3.25)
project(images LANGUAGES CXX CUDA)

find_package(Kernshard CONFIG REQUIRED)
# before the library
kernshard_add_library(kernels FAMILIES report)
# after the library

add_executable(app src/main.cpp)
target_link_libraries(app PRIVATE kernels)
install(TARGETS app DESTINATION images)

# The same program on two pretended GPUs.
add_executable(pretend src/main.cpp src/pretend.cpp)
target_link_libraries(pretend PRIVATE kernels)
foreach(name cudaGetDevice cudaSetDevice cudaGetDeviceCount cudaFuncGetAttributes)
  target_link_options(pretend PRIVATE "LINKER:--wrap=${name}")
endforeach()
