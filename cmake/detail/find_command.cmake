# _kernshard_find_command(<variable>)
#
# Sets <variable> to the command line that runs the Kernshard which this package belongs to.
function(_kernshard_find_command variable)
  if(SKBUILD AND Python_EXECUTABLE)
    set(${variable} "${Python_EXECUTABLE}" -m kernshard PARENT_SCOPE)
    return()
  endif()
  # This file is in <prefix>/lib/python3.x/site-packages/kernshard/cmake/detail.
  find_program(KERNSHARD_EXECUTABLE kernshard NO_CACHE REQUIRED
    HINTS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../../../../bin")
  set(${variable} "${KERNSHARD_EXECUTABLE}" PARENT_SCOPE)
endfunction()
