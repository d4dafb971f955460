# _kernshard_find_torch()
#
# Sets torch_<fact> for each fact that describe_torch.py gives about the building Python's PyTorch.
function(_kernshard_find_torch)
  # Importing PyTorch takes seconds, so it is done once a configure.
  get_property(facts GLOBAL PROPERTY _KERNSHARD_TORCH)
  if(NOT facts)
    _kernshard_find_python(python)
    set(file "${CMAKE_BINARY_DIR}/kernshard/torch.json")
    file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/kernshard")
    execute_process(
      COMMAND "${python}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/describe_torch.py" "${file}"
      RESULT_VARIABLE status ERROR_VARIABLE reason ERROR_STRIP_TRAILING_WHITESPACE)
    if(NOT status EQUAL 0)
      if(NOT reason)  # it crashed, or never started
        set(reason "${status}")
      endif()
      message(FATAL_ERROR "kernshard_add_torch_extension needs PyTorch, and ${python} cannot "
        "import it:\n  ${reason}\n"
        "Install torch there and build with --no-build-isolation, add it to "
        "build-system.requires, or name another Python with -DPython_EXECUTABLE.")
    endif()
    file(READ "${file}" facts)
    set_property(GLOBAL PROPERTY _KERNSHARD_TORCH "${facts}")
    string(JSON version GET "${facts}" version)
    string(JSON root GET "${facts}" root)
    message(STATUS "Kernshard: PyTorch ${version} in ${root}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
      "${root}/share/cmake/Torch/TorchConfig.cmake")
  endif()
  foreach(fact IN ITEMS root cuda standard abi_definitions python_headers module_suffix)
    string(JSON value GET "${facts}" ${fact})
    set(torch_${fact} "${value}" PARENT_SCOPE)
  endforeach()
endfunction()

# _kernshard_find_python(<variable>)
#
# Sets <variable> to the Python that the build is for.
function(_kernshard_find_python variable)
  if(NOT Python_EXECUTABLE AND Python3_EXECUTABLE)
    set(Python_EXECUTABLE "${Python3_EXECUTABLE}")
  elseif(NOT Python_EXECUTABLE)
    find_package(Python REQUIRED COMPONENTS Interpreter)
  endif()
  set(${variable} "${Python_EXECUTABLE}" PARENT_SCOPE)
endfunction()
