cmake_minimum_required(VERSION 3.25)
project(plain_cxx LANGUAGES CXX)

find_package(Kernshard CONFIG REQUIRED)
kernshard_add_library(kernels FAMILIES scale text)
target_compile_options(kernels PRIVATE -Wall -Wextra -Wpedantic -Werror)

add_executable(app src/main.cpp)
target_link_libraries(app PRIVATE kernels)
install(TARGETS app DESTINATION plain_cxx)
