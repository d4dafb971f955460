# A shared library of all the project's families, and nothing else.
find_package(Kernshard CONFIG REQUIRED)
kernshard_add_library(kernels)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(everything SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_libraries(everything PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,kernels>")
install(TARGETS everything DESTINATION .)
