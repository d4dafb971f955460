# The backend has project() include this file. It sends every command of the build through the
# gate, in front of any launcher of the project's own.
include_guard(GLOBAL)

function(_kernshard_gate_folder folder property prefix)
  get_property(own DIRECTORY "${folder}" PROPERTY ${property})
  if(own)
    set_property(DIRECTORY "${folder}" PROPERTY ${property} "${prefix} ${own}")
  endif()
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(own TARGET ${target} PROPERTY ${property})
    if(own)
      set_property(TARGET ${target} PROPERTY ${property} "${prefix} ${own}")
    endif()
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _kernshard_gate_folder("${child}" ${property} "${prefix}")
  endforeach()
endfunction()

# Unlike <LANG>_COMPILER_LAUNCHER, these properties cover every language and every kind of step.
function(_kernshard_gate property prefix)
  # A folder's or a target's value hides the global one. They go first, as they also inherit it.
  get_property(own GLOBAL PROPERTY ${property})
  set_property(GLOBAL PROPERTY ${property})
  _kernshard_gate_folder("${CMAKE_SOURCE_DIR}" ${property} "${prefix}")
  set_property(GLOBAL PROPERTY ${property} "${prefix} ${own}")
endfunction()

function(_kernshard_gate_everything)
  set(script "${CMAKE_BINARY_DIR}/kernshard/gate")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gate.sh" "${script}" COPYONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  get_property(libraries GLOBAL PROPERTY _KERNSHARD_LIBRARIES)
  # What `tune` and `verify` build: only that which the libraries need before they compile.
  add_custom_target(_kernshard_prerequisites)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    get_property(needed TARGET ${name} PROPERTY MANUALLY_ADDED_DEPENDENCIES)
    if(needed)
      add_dependencies(_kernshard_prerequisites ${needed})
    endif()
  endforeach()
  list(JOIN libraries "\n" libraries)
  file(WRITE "${CMAKE_BINARY_DIR}/kernshard/libraries.txt" "${libraries}")
  if(CMAKE_GENERATOR MATCHES "Ninja")
    set(gate "kernshard/gate")
    # Custom commands run in other folders. They may be any shell text, so the gate only holds
    # the shell back, and does not run them. The rest of the shell's commands share that place.
    string(REPLACE "'" "'\\''" quoted "${script}")
    _kernshard_gate(RULE_LAUNCH_CUSTOM "'${quoted}' custom <OUTPUT>. . . && _KERNSHARD_GATE= &&")
  else()
    set(gate "\"${script}\"")
  endif()
  _kernshard_gate(RULE_LAUNCH_COMPILE "${gate} compile <SOURCE> <OBJECT> <TARGET_NAME>")
  _kernshard_gate(RULE_LAUNCH_LINK "${gate} link <TARGET> <TARGET> <TARGET_NAME>")
endfunction()

# Deferred twice, to come after what the project itself defers.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL
  cmake_language DEFER CALL _kernshard_gate_everything)
