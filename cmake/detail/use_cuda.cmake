# _kernshard_use_cuda(<target> <has shards>)
#
# Gives a library with CUDA families, and its callers, the CUDA runtime and its headers.
function(_kernshard_use_cuda target has_shards)
  # Each shard has gencodes of its own.
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_features(${target} PRIVATE cuda_std_17)
  target_include_directories(${target} SYSTEM PUBLIC
    "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}>")

  # CMake links the runtime only for targets with CUDA sources.
  if(NOT has_shards)
    find_package(CUDAToolkit REQUIRED QUIET GLOBAL)
    string(TOUPPER "${CMAKE_CUDA_RUNTIME_LIBRARY}" runtime)
    if(runtime STREQUAL "SHARED")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES CUDA::cudart)
    elseif(NOT runtime STREQUAL "NONE")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES CUDA::cudart_static)
    endif()
  endif()
endfunction()
