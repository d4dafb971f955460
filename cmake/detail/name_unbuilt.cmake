# _kernshard_name_unbuilt()
#
# Warns of each family that no call has taken. The specs are those of the calls, and the default
# ones of the top folder and of the folders that found the package.
function(_kernshard_name_unbuilt)
  get_property(specs GLOBAL PROPERTY _KERNSHARD_PROJECTS)
  get_property(folders GLOBAL PROPERTY _KERNSHARD_FOUND_IN)
  foreach(folder IN LISTS folders CMAKE_SOURCE_DIR)
    _kernshard_nearest_with_families(nearest "${folder}")
    list(APPEND specs ${nearest})
  endforeach()

  set(calls "")
  get_property(libraries GLOBAL PROPERTY _KERNSHARD_LIBRARIES)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    get_property(project TARGET ${name} PROPERTY _KERNSHARD_PROJECT)
    get_property(families TARGET ${name} PROPERTY _KERNSHARD_FAMILIES)
    list(APPEND calls --call "${project}" ${families})
    if("${families}" STREQUAL "")  # it takes all, so Python need not be started for this spec
      list(REMOVE_ITEM specs "${project}")
    endif()
  endforeach()

  if(specs)
    _kernshard_find_command(kernshard)
    execute_process(COMMAND ${kernshard} _unbuilt ${specs} ${calls}
      WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  endif()
endfunction()

# Sets <variable> to the folder of the nearest spec, or to nothing if that cannot have a family.
function(_kernshard_nearest_with_families variable folder)
  set(${variable} "" PARENT_SCOPE)
  set(below "")
  while(NOT folder STREQUAL below)
    foreach(file IN ITEMS "${folder}/kernshard.toml" "${folder}/pyproject.toml")
      if(EXISTS "${file}")
        file(READ "${file}" text)
        if(text MATCHES "families")
          set(${variable} "${folder}" PARENT_SCOPE)
        endif()
        return()
      endif()
    endforeach()
    set(below "${folder}")
    cmake_path(GET folder PARENT_PATH folder)
  endwhile()
endfunction()
