# _kernshard_use_cuda(<target> <has shards> <has headers> <has dispatch>)
#
# Gives a library with CUDA families, and its callers, the CUDA runtime and its headers.
function(_kernshard_use_cuda target has_shards has_headers has_dispatch)
  if(has_dispatch)
    target_compile_features(${target} PRIVATE cuda_std_17)
  endif()
  # A target whose files were only adopted finds its headers as it did.
  get_target_property(is_own ${target} _KERNSHARD_IS_OWN_LIBRARY)
  if(is_own OR has_headers)
    target_include_directories(${target} SYSTEM PUBLIC
      "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}>")
  endif()

  # CMake links the runtime only for targets with CUDA sources.
  if(NOT has_shards)
    find_package(CUDAToolkit REQUIRED QUIET GLOBAL)
    string(TOUPPER "${CMAKE_CUDA_RUNTIME_LIBRARY}" runtime)
    get_target_property(type ${target} TYPE)
    set(property LINK_LIBRARIES)
    if(type MATCHES "STATIC|OBJECT")
      set(property INTERFACE_LINK_LIBRARIES)
    endif()
    if(runtime STREQUAL "SHARED")
      set_property(TARGET ${target} APPEND PROPERTY ${property} CUDA::cudart)
    elseif(NOT runtime STREQUAL "NONE")
      set_property(TARGET ${target} APPEND PROPERTY ${property} CUDA::cudart_static)
    endif()
  endif()
endfunction()
