# _kernshard_configure(<target> <architectures>)
#
# Has Python write the target's shards, and gives it all that they need except the sources, which
# are left in its _KERNSHARD_SOURCES. Sets kernshard_uses_cuda.
function(_kernshard_configure target archs)
  get_target_property(binary_dir ${target} BINARY_DIR)
  set(folder "${binary_dir}/kernshard/${target}")
  _kernshard_ask_python(${target} "${binary_dir}" "${archs}")
  include("${folder}/library.cmake")
  set_property(GLOBAL APPEND PROPERTY _KERNSHARD_LIBRARIES "${folder}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernshard_inputs})
  file(STRINGS "${folder}/launcher.txt" launcher_arguments)
  set_target_properties(${target} PROPERTIES
    _KERNSHARD_SOURCES "${kernshard_sources}"
    _KERNSHARD_REPLACED "${kernshard_replaced}"
    _KERNSHARD_TARGETS "${kernshard_targets}"
    _KERNSHARD_LAUNCHER "${kernshard_launcher};${launcher_arguments};${CMAKE_CXX_COMPILER}")

  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}/include>")
  # As properties, so that the project is free to use either form of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${kernshard_libraries})
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${kernshard_libraries})
  if(kernshard_has_dispatch)
    target_compile_features(${target} PUBLIC cxx_std_17)
  endif()
  if(kernshard_uses_cuda)
    _kernshard_use_cuda(${target}
      ${kernshard_has_cuda_shards} ${kernshard_has_headers} ${kernshard_has_dispatch})
  endif()
  _kernshard_check_links(${target} "${folder}" ${kernshard_launcher})
  set(kernshard_uses_cuda ${kernshard_uses_cuda} PARENT_SCOPE)
endfunction()

function(_kernshard_ask_python target binary_dir archs)
  get_target_property(project ${target} _KERNSHARD_PROJECT)
  get_property(families TARGET ${target} PROPERTY _KERNSHARD_FAMILIES)
  set(nvcc "")
  if(CMAKE_CUDA_COMPILER_LOADED)
    set(nvcc "${CMAKE_CUDA_COMPILER}")
  endif()
  # find_package(Torch) hides the user's define behind a plain variable that is OFF.
  set(has_archs --has-archs)
  if(NOT archs)
    set(has_archs "")
    set(archs "$CACHE{CMAKE_CUDA_ARCHITECTURES}")
  endif()
  _kernshard_default_architectures(from_cmake)

  # Only the spec knows its options. Python lists them in a file, and asks again if they are new.
  _kernshard_find_command(kernshard)
  set(asked "${binary_dir}/kernshard/${target}.options")
  set(status 75)
  while(status EQUAL 75)
    set(options "")
    if(EXISTS "${asked}")
      file(STRINGS "${asked}" options)
    endif()
    set(values "")
    foreach(option IN LISTS options)
      if(DEFINED ${option})
        string(APPEND values "${option}=${${option}}\n")
      endif()
    endforeach()
    execute_process(
      COMMAND ${kernshard} _configure "--project=${project}" "--name=${target}"
        "--project-name=${CMAKE_PROJECT_NAME}" "--binary-dir=${binary_dir}"
        "--nvcc=${nvcc}" "--archs=${archs}" ${has_archs}
        "--from-cmake=${from_cmake}" "--from-backend=${_KERNSHARD_ARCHITECTURES_FROM_BACKEND}"
        "--from-torch=${TORCH_CUDA_ARCH_LIST}" "--options=${values}" ${families}
      WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
      RESULT_VARIABLE status)
  endwhile()
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Kernshard could not configure ${target}; the reason is above")
  endif()
endfunction()

# Sets <variable> to the cache's CMAKE_CUDA_ARCHITECTURES, if CMake may have put it there by itself.
function(_kernshard_default_architectures variable)
  set(${variable} "" PARENT_SCOPE)
  get_property(help CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
  if(help STREQUAL "CUDA architectures")
    set(${variable} "$CACHE{CMAKE_CUDA_ARCHITECTURES}" PARENT_SCOPE)
  endif()
endfunction()
