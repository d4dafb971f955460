# _kernshard_use_torch_cuda(<extension>)
#
# If the project has enabled CUDA, gives a PyTorch extension the flags that PyTorch's headers expect
# of nvcc, and the CUDA libraries.
function(_kernshard_use_torch_cuda name)
  if(NOT CMAKE_CUDA_COMPILER_LOADED)
    return()
  endif()
  _kernshard_find_torch()
  # In front, so that the project can undo a definition with -U.
  set(flags --expt-relaxed-constexpr
    -D__CUDA_NO_HALF_OPERATORS__ -D__CUDA_NO_HALF2_OPERATORS__
    -D__CUDA_NO_HALF_CONVERSIONS__ -D__CUDA_NO_BFLOAT16_CONVERSIONS__)
  if(DEFINED CMAKE_CUDA${torch_standard}_STANDARD_COMPILE_OPTION)
    target_compile_features(${name} PRIVATE cuda_std_${torch_standard})
  else()  # CMake learned nvcc's C++20 in 3.25.2
    list(APPEND flags -std=c++${torch_standard})
  endif()
  target_compile_options(${name} BEFORE PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
  target_include_directories(${name} SYSTEM PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}>")
  if(NOT torch_cuda)
    return()
  endif()

  string(REGEX MATCH "^[0-9]+" major "${torch_cuda}")
  if(NOT CMAKE_CUDA_COMPILER_VERSION MATCHES "^${major}\\.")
    message(FATAL_ERROR "kernshard_add_torch_extension: ${name}: PyTorch was built with CUDA "
      "${torch_cuda}, and ${CMAKE_CUDA_COMPILER} is ${CMAKE_CUDA_COMPILER_VERSION}. "
      "Name an nvcc of CUDA ${major} in CUDACXX, or install a PyTorch that matches this one.")
  endif()
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES -lc10_cuda -ltorch_cuda)

  # The module shares the runtime that PyTorch has loaded, unless the project has chosen.
  get_property(runtime TARGET ${name} PROPERTY CUDA_RUNTIME_LIBRARY)
  if(NOT runtime)
    set(runtime Shared)
    set_property(TARGET ${name} PROPERTY CUDA_RUNTIME_LIBRARY Shared)
  endif()
  # CMake links the runtime only for targets with CUDA sources.
  find_package(CUDAToolkit REQUIRED QUIET GLOBAL)
  string(TOUPPER "${runtime}" runtime)
  if(runtime STREQUAL "SHARED")
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES CUDA::cudart)
  elseif(runtime STREQUAL "STATIC")
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES CUDA::cudart_static)
  endif()
endfunction()
