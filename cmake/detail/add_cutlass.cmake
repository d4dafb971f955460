# _kernshard_add_cutlass()
#
# Defines Kernshard::cutlass: the project's own CUTLASS if CUTLASS_ROOT or CUTLASS_DIR names one,
# or if it has CUTLASS's target, and else the headers of the nvidia-cutlass wheel.
function(_kernshard_add_cutlass)
  if(TARGET Kernshard::cutlass)
    return()
  endif()
  add_library(Kernshard::cutlass INTERFACE IMPORTED GLOBAL)
  target_compile_features(Kernshard::cutlass INTERFACE cxx_std_17)
  target_compile_options(Kernshard::cutlass INTERFACE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")
  # The project may name its CUTLASS, or fetch it, after find_package.
  cmake_language(DEFER CALL _kernshard_locate_cutlass)
endfunction()

function(_kernshard_locate_cutlass)
  set(root "")
  foreach(given IN ITEMS "${CUTLASS_ROOT}" "${CUTLASS_DIR}" "$ENV{CUTLASS_ROOT}" "$ENV{CUTLASS_DIR}")
    if(given AND NOT root)
      cmake_path(ABSOLUTE_PATH given OUTPUT_VARIABLE root)
    endif()
  endforeach()

  if(root)
    if(NOT EXISTS "${root}/include/cutlass/cutlass.h")
      message(FATAL_ERROR "CUTLASS_ROOT or CUTLASS_DIR is ${root}, which has no include/cutlass/cutlass.h")
    endif()
  elseif(TARGET nvidia::cutlass::cutlass)
    target_link_libraries(Kernshard::cutlass INTERFACE nvidia::cutlass::cutlass)
    return()
  else()
    _kernshard_find_command(kernshard)
    execute_process(COMMAND ${kernshard} _cutlass-dir
      WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
      OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endif()

  if(NOT root)
    # CMake refuses a missing include folder, and shows its name, only if something links to it.
    set(root "/CUTLASS was not found. Add nvidia-cutlass to build-system.requires or set CUTLASS_ROOT ")
  endif()
  target_include_directories(Kernshard::cutlass INTERFACE "${root}/include")
  if(EXISTS "${root}/tools/util/include")
    target_include_directories(Kernshard::cutlass INTERFACE "${root}/tools/util/include")
  endif()
endfunction()
