# _kernshard_inherit_properties(<target> <shard> <file>...)
#
# Gives a shard what the project has set on the files that it stands for.
function(_kernshard_inherit_properties target shard first)
  set(on_shard SOURCE "${shard}" TARGET_DIRECTORY ${target})

  set(lists COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES OBJECT_DEPENDS OBJECT_OUTPUTS)
  get_target_property(folder ${target} SOURCE_DIR)
  get_directory_property(type DIRECTORY "${folder}" DEFINITION CMAKE_BUILD_TYPE)
  get_directory_property(types DIRECTORY "${folder}" DEFINITION CMAKE_CONFIGURATION_TYPES)
  string(TOUPPER "${type};${types}" configurations)
  list(REMOVE_DUPLICATES configurations)
  foreach(configuration IN ITEMS ${configurations})
    list(APPEND lists COMPILE_DEFINITIONS_${configuration})
  endforeach()
  foreach(property IN LISTS lists)
    _kernshard_common_value(value ${target} ${property} "${first}" ${ARGN})
    if(NOT value STREQUAL "")
      set_property(${on_shard} APPEND PROPERTY ${property} "${value}")
    endif()
  endforeach()

  foreach(property IN ITEMS COMPILE_FLAGS CXX_SCAN_FOR_MODULES HEADER_FILE_ONLY INSTALL_OBJECT_NAME
      JOB_POOL_COMPILE KEEP_EXTENSION LABELS OBJECT_NAME SKIP_LINTING SKIP_PRECOMPILE_HEADERS)
    _kernshard_common_value(value ${target} ${property} "${first}" ${ARGN})
    if(NOT value STREQUAL "")
      set_property(${on_shard} PROPERTY ${property} "${value}")
    endif()
  endforeach()

  # CMake answers with the suffix's language if none was set.
  _kernshard_common_value(language ${target} LANGUAGE "${first}" ${ARGN})
  get_property(by_suffix ${on_shard} PROPERTY LANGUAGE)
  if(language AND NOT language STREQUAL by_suffix)
    if(by_suffix STREQUAL "CUDA")
      message(FATAL_ERROR "${first} has the LANGUAGE ${language}, but its family is built by nvcc. "
        "Add it to the family's `exclude`.")
    endif()
    set_property(${on_shard} PROPERTY LANGUAGE "${language}")
  endif()

  # A target runs the custom commands of only those files that it lists or depends on.
  foreach(file IN ITEMS "${first}" ${ARGN})
    get_property(is_generated SOURCE "${file}" TARGET_DIRECTORY ${target} PROPERTY GENERATED)
    if(is_generated)
      set_property(${on_shard} APPEND PROPERTY OBJECT_DEPENDS "${file}")
    endif()
  endforeach()
endfunction()

function(_kernshard_common_value variable target property first)
  get_property(value SOURCE "${first}" TARGET_DIRECTORY ${target} PROPERTY ${property})
  foreach(file IN LISTS ARGN)
    get_property(other SOURCE "${file}" TARGET_DIRECTORY ${target} PROPERTY ${property})
    if(NOT "${other}" STREQUAL "${value}")
      message(FATAL_ERROR "${first} and ${file} differ in ${property}, so they cannot share a "
        "shard. Put them into different families, or remove shard-size.")
    endif()
  endforeach()
  set(${variable} "${value}" PARENT_SCOPE)
endfunction()
