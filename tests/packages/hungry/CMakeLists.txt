# No family: only the backend is Kernshard's. Tests write the sources.
cmake_minimum_required(VERSION 3.25)
project(hungry LANGUAGES CXX)

set(CMAKE_CXX_COMPILER_LAUNCHER "${Python_EXECUTABLE}" -IS "${CMAKE_SOURCE_DIR}/hog.py")
file(GLOB sources *.cpp)
add_library(hungry SHARED ${sources})
install(TARGETS hungry DESTINATION .)
