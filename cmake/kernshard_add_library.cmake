# kernshard_add_library(<name> [FAMILIES <family>...] [SPEC <file>])
#
# Adds the static, position-independent library <name>, made of the shards and dispatch of the
# given families, or of all. Whatever links to it can include <name/family.h> and
# <name/arch_define.h>.
#
# SPEC defaults to the nearest kernshard.toml or pyproject.toml at or above the calling folder.
function(kernshard_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SPEC" "FAMILIES")
  if(arg_UNPARSED_ARGUMENTS OR "SPEC" IN_LIST arg_KEYWORDS_MISSING_VALUES
     OR "FAMILIES" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: kernshard_add_library(<name> [FAMILIES <family>...] [SPEC <file>])")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "kernshard_add_library needs C++: add CXX to project(... LANGUAGES)")
  endif()
  # First, so that CMake has checked the name before it becomes a folder's.
  add_library(${name} STATIC)

  set(project "${CMAKE_CURRENT_SOURCE_DIR}")
  if(arg_SPEC)
    cmake_path(ABSOLUTE_PATH arg_SPEC OUTPUT_VARIABLE project)
  else()
    while(NOT EXISTS "${project}/kernshard.toml" AND NOT EXISTS "${project}/pyproject.toml")
      cmake_path(GET project PARENT_PATH parent)
      if(parent STREQUAL project)
        set(project "${CMAKE_CURRENT_SOURCE_DIR}")
        break()
      endif()
      set(project "${parent}")
    endwhile()
  endif()

  set(nvcc "")
  if(CMAKE_CUDA_COMPILER_LOADED)
    set(nvcc "${CMAKE_CUDA_COMPILER}")
  endif()
  # find_package(Torch) hides the user's define behind a plain variable that is OFF.
  set(archs "${CMAKE_CUDA_ARCHITECTURES}")
  if(NOT archs)
    set(archs "$CACHE{CMAKE_CUDA_ARCHITECTURES}")
  endif()
  set(from_cmake "")
  get_property(help CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
  if(help STREQUAL "CUDA architectures")
    set(from_cmake "$CACHE{CMAKE_CUDA_ARCHITECTURES}")
  endif()

  _kernshard_find_command(kernshard)
  execute_process(
    COMMAND ${kernshard} _configure "--project=${project}" "--name=${name}"
      "--binary-dir=${CMAKE_CURRENT_BINARY_DIR}" "--nvcc=${nvcc}" "--archs=${archs}"
      "--from-cmake=${from_cmake}" "--from-backend=${_KERNSHARD_ARCHITECTURES_FROM_BACKEND}"
      ${arg_FAMILIES}
    WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
    RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Kernshard could not configure ${name}; the reason is above")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/kernshard/${name}")
  include("${folder}/library.cmake")
  set_property(GLOBAL APPEND PROPERTY _KERNSHARD_LIBRARIES "${folder}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernshard_inputs})

  target_sources(${name} PRIVATE ${kernshard_sources})
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}/include>")
  target_compile_features(${name} PUBLIC cxx_std_17)
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF CXX_SCAN_FOR_MODULES OFF)
  # As properties, so that the project is free to use either form of target_link_libraries.
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES ${kernshard_libraries})
  set_property(TARGET ${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${kernshard_libraries})
  if(kernshard_uses_cuda)
    _kernshard_use_cuda(${name} ${kernshard_has_cuda_shards})
  endif()

  # Last of all, so that a launcher which the project sets later cannot replace this one.
  set_property(TARGET ${name} PROPERTY _KERNSHARD_LAUNCHER
    ${kernshard_launcher} "${CMAKE_OBJCOPY}" "${CMAKE_READELF}")
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL _kernshard_chain_launcher ${name})")
endfunction()
