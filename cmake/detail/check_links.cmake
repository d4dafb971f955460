# _kernshard_check_links(<target> <its folder> <launcher>...)
#
# Makes a shared library or module that holds the target's shards fail to link if it calls an
# instantiation that was pruned, or never defined.
function(_kernshard_check_links target folder)
  # The option changes no link. It travels as the shards do, and tells the check where they are from.
  # A device link would split the path at its spaces, and HOST_LINK without $<1:> at its commas.
  set(option "$<BUILD_INTERFACE:$<HOST_LINK:$<1:-L${folder}>>>")
  get_target_property(type ${target} TYPE)
  if(type MATCHES "STATIC|OBJECT")
    target_link_options(${target} INTERFACE "${option}")
  else()
    target_link_options(${target} PUBLIC "${option}")
  endif()

  get_property(arranged GLOBAL PROPERTY _KERNSHARD_CHECKS_LINKS)
  if(NOT arranged)
    set_property(GLOBAL PROPERTY _KERNSHARD_CHECKS_LINKS TRUE)
    _kernshard_at_the_end(_kernshard_check_shared_targets ${ARGN} --link "${CMAKE_READELF}")
  endif()
endfunction()

function(_kernshard_check_shared_targets)
  _kernshard_shell_words(check ${ARGN})
  _kernshard_folders(folders "${CMAKE_SOURCE_DIR}")
  foreach(folder IN LISTS folders)
    get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_target_property(type ${target} TYPE)
      if(type MATCHES "SHARED|MODULE")
        _kernshard_prefix_rule(RULE_LAUNCH_LINK "${check}" TARGET ${target})
      endif()
    endforeach()
  endforeach()
endfunction()
