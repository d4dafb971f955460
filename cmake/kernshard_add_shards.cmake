# kernshard_add_shards(<target> [FAMILIES <family>...] [SPEC <file>])
#
# Adds the shards of the given families, or of all, to a target that exists. They take its flags
# and its CUDA_ARCHITECTURES. Files of `sources` families that the target lists are replaced by
# their shards, each in its file's place, and its other files are left as they are.
#
# The work is done when the calling folder ends, so the target and the options may be set up later.
function(kernshard_add_shards target)
  if(NOT TARGET ${target})
    message(FATAL_ERROR "kernshard_add_shards: there is no target ${target}. "
      "Call this after the target is added, or let kernshard_add_library add one.")
  endif()
  get_target_property(aliased ${target} ALIASED_TARGET)
  if(aliased)
    set(target ${aliased})
  endif()
  get_target_property(type ${target} TYPE)
  get_target_property(imported ${target} IMPORTED)
  if(imported OR type MATCHES "INTERFACE|UTILITY")
    message(FATAL_ERROR "kernshard_add_shards: ${target} compiles nothing, so it cannot take shards")
  endif()
  _kernshard_read_arguments(kernshard_add_shards ${target} ${ARGN})
  cmake_language(EVAL CODE "cmake_language(DEFER CALL _kernshard_plan_for ${target})")
  _kernshard_after_the_end(_kernshard_adopt_files ${target})
  if(type STREQUAL "STATIC_LIBRARY")
    _kernshard_after_the_end(_kernshard_anchor_shards ${target})
  endif()
  _kernshard_at_the_end(_kernshard_chain_launcher ${target})
endfunction()

function(_kernshard_plan_for target)
  get_property(archs TARGET ${target} PROPERTY CUDA_ARCHITECTURES)
  _kernshard_configure(${target} "${archs}")
endfunction()
