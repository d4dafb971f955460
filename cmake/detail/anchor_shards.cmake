# _kernshard_anchor_shards(<static library>)
#
# A linker takes from a static library only what something calls, and would drop a shard that
# registers itself. So each defines a symbol that every link asks for. Unlike --whole-archive, that
# is safe where the library is named twice, and a shared library that holds the shard satisfies it.
function(_kernshard_anchor_shards name)
  get_property(shards TARGET ${name} PROPERTY _KERNSHARD_SOURCES)
  get_target_property(is_own ${name} _KERNSHARD_IS_OWN_LIBRARY)
  get_target_property(folder ${name} SOURCE_DIR)
  get_directory_property(project DIRECTORY "${folder}" DEFINITION PROJECT_NAME)
  foreach(shard IN LISTS shards)
    set(on_shard SOURCE "${shard}" TARGET_DIRECTORY ${name})
    get_property(exports ${on_shard} PROPERTY _KERNSHARD_EXPORTS)
    get_property(is_uncompiled ${on_shard} PROPERTY HEADER_FILE_ONLY)
    # In a library of the project's own, its files were left to the linker before.
    get_property(files ${on_shard} PROPERTY _KERNSHARD_FILES)
    if(exports AND NOT is_uncompiled AND (is_own OR NOT files))
      cmake_path(GET shard FILENAME file)
      string(SHA256 digest "${project} ${name} ${file}")
      string(SUBSTRING ${digest} 0 12 digest)
      set_property(${on_shard} APPEND PROPERTY COMPILE_DEFINITIONS
        KERNSHARD_ANCHOR=kernshard_${digest})
      # A link option would not pass through a static library under the old policy CMP0099.
      set_property(TARGET ${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES
        "-Wl,-u,kernshard_${digest}")
    endif()
  endforeach()
endfunction()
