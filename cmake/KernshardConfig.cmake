# The Kernshard package:
#
#   find_package(Kernshard CONFIG REQUIRED)
#
# It provides the commands kernshard_add_library, kernshard_add_shards and
# kernshard_add_torch_extension and the targets Kernshard::cutlass and Kernshard::onednn, and puts
# the build under the memory gate unless KERNSHARD_GATE is OFF.

if(CMAKE_VERSION VERSION_LESS 3.25)
  message(FATAL_ERROR "Kernshard needs CMake 3.25 or newer, and this is ${CMAKE_VERSION}")
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/detail/find_command.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/add_cutlass.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/add_onednn.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/use_cuda.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/chain_launcher.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/rules.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/read_arguments.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/stands_for.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/hidden_files.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/adopt_files.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/anchor_shards.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/check_links.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/configure.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/find_torch.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/use_torch_cuda.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/aim_extension.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kernshard_add_library.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kernshard_add_shards.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kernshard_add_torch_extension.cmake")

set_property(GLOBAL APPEND PROPERTY _KERNSHARD_FOUND_IN "${CMAKE_CURRENT_SOURCE_DIR}")
get_property(_kernshard_is_gated GLOBAL PROPERTY _KERNSHARD_GATE SET)
if(NOT _kernshard_is_gated)
  option(KERNSHARD_GATE "Keep the build within its memory, and leave a report" ON)
  include("${CMAKE_CURRENT_LIST_DIR}/detail/gate.cmake")
  set_property(GLOBAL PROPERTY _KERNSHARD_GATE "build")
endif()
_kernshard_add_cutlass()
_kernshard_add_onednn()
cmake_policy(POP)
