# kernshard_add_library(<name> [FAMILIES <family>...] [SPEC <file>])
#
# Adds the static, position-independent library <name>, made of the shards and dispatch of the
# given families, or of all. Whatever links to it can include <name/family.h> and
# <name/arch_define.h>, and gets every shard of its `sources` and `instantiate` families.
#
# SPEC defaults to the nearest kernshard.toml or pyproject.toml at or above the calling folder.
function(kernshard_add_library name)
  # First, so that CMake has checked the name before it becomes a folder's.
  add_library(${name} STATIC)
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF CXX_SCAN_FOR_MODULES OFF
    _KERNSHARD_IS_OWN_LIBRARY TRUE)
  _kernshard_read_arguments(kernshard_add_library ${name} ${ARGN})
  _kernshard_configure(${name} "${CMAKE_CUDA_ARCHITECTURES}")

  get_target_property(sources ${name} _KERNSHARD_SOURCES)
  target_sources(${name} PRIVATE ${sources})
  _kernshard_after_the_end(_kernshard_adopt_files ${name})
  _kernshard_after_the_end(_kernshard_anchor_shards ${name})
  if(kernshard_uses_cuda)
    # Each shard has gencodes of its own.
    set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES OFF)
    _kernshard_after_the_end(_kernshard_aim_other_sources ${name})
  endif()
  _kernshard_at_the_end(_kernshard_chain_launcher ${name})
endfunction()

# A linker takes from a static library only what something calls, and would drop a shard that
# registers itself. So each defines a symbol that every link asks for. Unlike --whole-archive, that
# is safe where the library is named twice, and a shared library that holds the shard satisfies it.
function(_kernshard_anchor_shards name)
  get_property(shards TARGET ${name} PROPERTY _KERNSHARD_SOURCES)
  get_target_property(folder ${name} SOURCE_DIR)
  get_directory_property(project DIRECTORY "${folder}" DEFINITION PROJECT_NAME)
  foreach(shard IN LISTS shards)
    set(on_shard SOURCE "${shard}" TARGET_DIRECTORY ${name})
    get_property(exports ${on_shard} PROPERTY _KERNSHARD_EXPORTS)
    get_property(is_uncompiled ${on_shard} PROPERTY HEADER_FILE_ONLY)
    if(exports AND NOT is_uncompiled)
      cmake_path(GET shard FILENAME file)
      string(SHA256 digest "${project} ${name} ${file}")
      string(SUBSTRING ${digest} 0 12 digest)
      set_property(${on_shard} APPEND PROPERTY COMPILE_DEFINITIONS
        KERNSHARD_ANCHOR=kernshard_${digest})
      # A link option would not pass through a static library under the old policy CMP0099.
      set_property(TARGET ${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES
        "-Wl,-u,kernshard_${digest}")
    endif()
  endforeach()
endfunction()

# Files that the project adds would get nvcc's default architecture. The targets are not set in any
# case, since a new one would then change the command of every shard.
function(_kernshard_aim_other_sources name)
  get_property(others TARGET ${name} PROPERTY SOURCES)
  get_property(shards TARGET ${name} PROPERTY _KERNSHARD_SOURCES)
  foreach(shard IN LISTS shards)
    # A C++ family has no gencodes for a file that the project gives to nvcc.
    get_property(language SOURCE "${shard}" TARGET_DIRECTORY ${name} PROPERTY LANGUAGE)
    if(shard MATCHES "\\.cu$" OR NOT language STREQUAL "CUDA")
      list(REMOVE_ITEM others "${shard}")
    endif()
  endforeach()
  get_property(own TARGET ${name} PROPERTY CUDA_ARCHITECTURES)
  if(others AND NOT own)
    get_property(targets TARGET ${name} PROPERTY _KERNSHARD_TARGETS)
    set_property(TARGET ${name} PROPERTY CUDA_ARCHITECTURES "${targets}")
  endif()
endfunction()
