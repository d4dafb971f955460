# _kernshard_aim_extension(<extension>)
#
# Has the extension's own CUDA files built for the build's targets, however those are named.
function(_kernshard_aim_extension name)
  _kernshard_first_cuda_file(file ${name})
  if(NOT file)
    return()
  elseif(NOT CMAKE_CUDA_COMPILER_LOADED)
    # CMake would leave the file out without a word.
    message(FATAL_ERROR "kernshard_add_torch_extension: ${name} has the CUDA file ${file}: "
      "add CUDA to project(... LANGUAGES)")
  endif()
  get_property(archs TARGET ${name} PROPERTY CUDA_ARCHITECTURES)
  if(NOT archs AND NOT "${archs}" STREQUAL "")
    return()  # the project has turned them off, and writes its own gencodes
  endif()

  get_property(project TARGET ${name} PROPERTY _KERNSHARD_PROJECT)
  get_property(others GLOBAL PROPERTY _KERNSHARD_PROJECTS)
  set(projects ${project} ${others} "${CMAKE_SOURCE_DIR}")
  list(GET projects 0 project)
  _kernshard_default_architectures(from_cmake)
  _kernshard_find_command(kernshard)
  execute_process(
    COMMAND ${kernshard} _targets
      "--project=${project}" "--name=${name}" "--binary-dir=${CMAKE_CURRENT_BINARY_DIR}"
      "--nvcc=${CMAKE_CUDA_COMPILER}" "--archs=${archs}" "--from-cmake=${from_cmake}"
      "--from-backend=${_KERNSHARD_ARCHITECTURES_FROM_BACKEND}"
      "--from-torch=${TORCH_CUDA_ARCH_LIST}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
    OUTPUT_VARIABLE targets OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Kernshard could not configure ${name}; the reason is above")
  endif()
  set_property(TARGET ${name} PROPERTY CUDA_ARCHITECTURES "${targets}")
endfunction()

function(_kernshard_first_cuda_file variable name)
  set(${variable} "" PARENT_SCOPE)
  get_property(sources TARGET ${name} PROPERTY SOURCES)
  foreach(source IN LISTS sources)
    set(language "")
    if(NOT source MATCHES "[<>]")
      get_property(language SOURCE "${source}" PROPERTY LANGUAGE)
    endif()
    if(language STREQUAL "CUDA" OR (NOT language AND source MATCHES "\\.cu>*$"))
      set(${variable} "${source}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# _kernshard_confine_torch_gencodes()
#
# find_package(Torch) puts gencodes into CMAKE_CUDA_FLAGS, from which no target can be excused. This
# moves them to each target of the folder that is not an extension. Call it when the folder ends.
function(_kernshard_confine_torch_gencodes)
  if(NOT TARGET torch::cudart)
    return()
  endif()
  set(flags "${CMAKE_CUDA_FLAGS} ")
  set(moved "")
  foreach(flag IN LISTS CUDA_NVCC_FLAGS)
    string(FIND "${flags}" " -gencode ${flag} " place)
    if(NOT place EQUAL -1)
      string(REPLACE " -gencode ${flag} " " " flags "${flags}")
      list(APPEND moved "-gencode=${flag}")
    endif()
  endforeach()
  if(NOT moved)
    return()
  endif()
  set(CMAKE_CUDA_FLAGS "${flags}" PARENT_SCOPE)

  get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(is_extension ${target} _KERNSHARD_IS_TORCH_EXTENSION)
    if(NOT is_extension AND NOT type MATCHES "INTERFACE|UTILITY")
      target_compile_options(${target} BEFORE PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${moved}>")
      target_link_options(${target} BEFORE PRIVATE "$<DEVICE_LINK:$<1:${moved}>>")
    endif()
  endforeach()
endfunction()
