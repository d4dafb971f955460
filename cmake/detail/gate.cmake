# Sends every command of the build through the gate, in front of any launcher of the project's own.
#
# The backend has project() include this file, and runs the gate itself. Otherwise find_package
# includes it, and the build's first command starts the gate.
get_property(_kernshard_is_gated GLOBAL PROPERTY _KERNSHARD_GATE SET)
if(_kernshard_is_gated)
  return()
endif()
set_property(GLOBAL PROPERTY _KERNSHARD_GATE "backend")
include("${CMAKE_CURRENT_LIST_DIR}/rules.cmake")
# The backend includes this file under the project's policies, which may be old.
cmake_policy(PUSH)
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/find_command.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/name_unbuilt.cmake")
cmake_policy(POP)

# Unlike <LANG>_COMPILER_LAUNCHER, these properties cover every language and every kind of step.
function(_kernshard_gate property prefix)
  # A folder's or a target's value hides the global one. They go first, as they also inherit it.
  get_property(global GLOBAL PROPERTY ${property})
  set_property(GLOBAL PROPERTY ${property})
  _kernshard_folders(folders "${CMAKE_SOURCE_DIR}")
  list(REVERSE folders)
  foreach(folder IN LISTS folders)
    get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_property(own TARGET ${target} PROPERTY ${property})
      if(own)
        _kernshard_prefix_rule(${property} "${prefix}" TARGET ${target})
      endif()
    endforeach()
    get_property(own DIRECTORY "${folder}" PROPERTY ${property})
    if(own)
      _kernshard_prefix_rule(${property} "${prefix}" DIRECTORY "${folder}")
    endif()
  endforeach()
  set_property(GLOBAL PROPERTY ${property} "${global}")
  _kernshard_prefix_rule(${property} "${prefix}" GLOBAL)
endfunction()

function(_kernshard_list_libraries)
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
endfunction()

function(_kernshard_write_own_gate)
  get_property(projects GLOBAL PROPERTY _KERNSHARD_PROJECTS)
  list(APPEND projects "${CMAKE_SOURCE_DIR}")
  list(GET projects 0 project)
  _kernshard_find_command(kernshard)
  execute_process(COMMAND ${kernshard} _gate-script "${project}" "${CMAKE_BINARY_DIR}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(_kernshard_gate_everything)
  _kernshard_list_libraries()
  _kernshard_name_unbuilt()
  get_property(starter GLOBAL PROPERTY _KERNSHARD_GATE)
  set(script "${CMAKE_BINARY_DIR}/kernshard/gate")
  if(starter STREQUAL "backend")
    # An editable install may rebuild on import, with no backend to run the gate.
    if(SKBUILD_STATE STREQUAL "editable")
      _kernshard_write_own_gate()
      file(RENAME "${script}" "${script}.own")
    endif()
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gate.sh" "${script}" COPYONLY
      FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  elseif(KERNSHARD_GATE)
    _kernshard_write_own_gate()
  else()
    return()
  endif()

  _kernshard_shell_words(quoted "${script}")
  if(CMAKE_GENERATOR MATCHES "Ninja")
    set(gate "kernshard/gate")
  else()
    set(gate "${quoted}")
  endif()
  # Not for a gate that starts itself: installing and testing are custom commands too.
  if(CMAKE_GENERATOR MATCHES "Ninja" AND starter STREQUAL "backend")
    # Custom commands run in other folders. They may be any shell text, so the gate only holds
    # the shell back, and does not run them. The rest of the shell's commands share that place.
    _kernshard_gate(RULE_LAUNCH_CUSTOM "${quoted} custom <OUTPUT>. . . && _KERNSHARD_GATE= &&")
  endif()
  _kernshard_gate(RULE_LAUNCH_COMPILE "${gate} compile <SOURCE> <OBJECT> <TARGET_NAME>")
  _kernshard_gate(RULE_LAUNCH_LINK "${gate} link <TARGET> <TARGET> <TARGET_NAME>")
endfunction()

# Deferred three times, to come after what the project and Kernshard's commands defer.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL
  cmake_language DEFER CALL cmake_language DEFER CALL _kernshard_gate_everything)
