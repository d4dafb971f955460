# kernshard_add_torch_extension(<name> [NO_PYTHON] <source>...)
#
# Adds the module library <name>, which Python can import after `import torch`. It is built against
# the PyTorch of the Python that runs the build, with the headers, definitions, C++ standard and
# libraries of torch.utils.cpp_extension's CppExtension. If the project has enabled CUDA it gets
# those of CUDAExtension, and its CUDA files are built for the build's targets.
#
# NO_PYTHON makes lib<name>.so for torch.ops.load_library, without Python's headers or torch_python.
#
# This does not call find_package(Torch), which would change the flags of every CUDA file in the
# folder and look for a toolkit of its own. The project may call it, before or after.
function(kernshard_add_torch_extension name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_PYTHON" "" "")
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "kernshard_add_torch_extension needs C++: add CXX to project(... LANGUAGES)")
  endif()
  add_library(${name} MODULE ${arg_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES _KERNSHARD_IS_TORCH_EXTENSION TRUE DEBUG_POSTFIX "")
  _kernshard_find_torch()

  target_compile_features(${name} PRIVATE cxx_std_${torch_standard})
  target_compile_definitions(${name} PRIVATE ${torch_abi_definitions}
    "TORCH_EXTENSION_NAME=$<TARGET_FILE_BASE_NAME:${name}>" TORCH_API_INCLUDE_EXTENSION_H)
  target_include_directories(${name} SYSTEM PRIVATE
    "${torch_root}/include" "${torch_root}/include/torch/csrc/api/include")
  # CMake would put the folder of a library that is named by its path into the RPATH.
  target_link_options(${name} PRIVATE "$<HOST_LINK:$<1:-L${torch_root}/lib>>")
  # As a property, so that the project is free to use either form of target_link_libraries.
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES -lc10 -ltorch -ltorch_cpu)

  if(NOT arg_NO_PYTHON)
    if(NOT EXISTS "${torch_python_headers}/Python.h")
      message(FATAL_ERROR "kernshard_add_torch_extension: ${name} needs Python.h, which is not in "
        "${torch_python_headers}. Install Python's development files, or pass NO_PYTHON.")
    endif()
    set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "${torch_module_suffix}")
    target_include_directories(${name} SYSTEM PRIVATE "${torch_python_headers}")
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES -ltorch_python)
  endif()

  # find_package(Torch) hides the user's define behind a plain variable that is OFF.
  if(TARGET torch::cudart AND CMAKE_CUDA_ARCHITECTURES STREQUAL "OFF")
    set_property(TARGET ${name} PROPERTY CUDA_ARCHITECTURES "$CACHE{CMAKE_CUDA_ARCHITECTURES}")
  endif()
  # Sources, CUDA itself and PyTorch's gencodes may all come later in the folder.
  cmake_language(EVAL CODE "
    cmake_language(DEFER CALL _kernshard_use_torch_cuda ${name})
    cmake_language(DEFER CALL _kernshard_aim_extension ${name})
    cmake_language(DEFER CALL _kernshard_confine_torch_gencodes)")
endfunction()
