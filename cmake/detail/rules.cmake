# Helpers for changing a project's commands once it has said all that it has to say.
include_guard(GLOBAL)

# _kernshard_at_the_end(<command> <argument>...)
function(_kernshard_at_the_end command)
  list(JOIN ARGN "]==] [==[" arguments)
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL ${command} [==[${arguments}]==])")
endfunction()

# _kernshard_after_the_end(<command> <argument>...)
#
# This also follows the calls that the project defers.
function(_kernshard_after_the_end)
  _kernshard_at_the_end(_kernshard_at_the_end ${ARGN})
endfunction()

# _kernshard_folders(<variable> <folder>)
#
# Sets <variable> to a source folder and all that were added below it.
function(_kernshard_folders variable folder)
  set(all "${folder}")
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _kernshard_folders(below "${child}")
    list(APPEND all ${below})
  endforeach()
  set(${variable} "${all}" PARENT_SCOPE)
endfunction()

# _kernshard_shell_words(<variable> <word>...)
function(_kernshard_shell_words variable)
  list(TRANSFORM ARGN REPLACE "([\"`$\\\\])" "\\\\\\1")
  list(JOIN ARGN "\" \"" words)
  set(${variable} "\"${words}\"" PARENT_SCOPE)
endfunction()

# _kernshard_prefix_rule(<property> <prefix> GLOBAL | DIRECTORY <folder> | TARGET <target>)
#
# Puts <prefix> in front of what a RULE_LAUNCH_ property holds or inherits.
function(_kernshard_prefix_rule property prefix)
  get_property(own ${ARGN} PROPERTY ${property})
  if(own MATCHES "^ *[A-Za-z_][A-Za-z0-9_]*=")  # which only a shell would understand
    set(own "env ${own}")
  endif()
  # Ninja and Make both read $$ as $, but under Make a link is run by CMake itself.
  if(CMAKE_GENERATOR MATCHES "Ninja" OR NOT property STREQUAL "RULE_LAUNCH_LINK")
    string(REPLACE "$" "$$" prefix "${prefix}")
  endif()
  set_property(${ARGN} PROPERTY ${property} "${prefix} ${own}")
endfunction()
