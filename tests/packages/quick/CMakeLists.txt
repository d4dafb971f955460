# Every kind of step, and no heavy header: for tests that build many times.
cmake_minimum_required(VERSION 3.25)
project(quick LANGUAGES CXX)

find_package(Kernshard CONFIG REQUIRED)
kernshard_add_library(kernels)

add_custom_command(OUTPUT made.h DEPENDS made.txt
  COMMAND sh "${CMAKE_SOURCE_DIR}/make.sh" "${CMAKE_SOURCE_DIR}/made.txt" made.h VERBATIM)
add_executable(app main.cpp made.h)
target_include_directories(app PRIVATE "${CMAKE_BINARY_DIR}")
target_link_libraries(app PRIVATE kernels)
install(TARGETS app DESTINATION .)
