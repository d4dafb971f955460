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
