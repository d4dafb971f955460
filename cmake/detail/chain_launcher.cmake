# _kernshard_chain_launcher(<target>)
#
# Puts the target's _KERNSHARD_LAUNCHER in front of whatever compiler launcher it has.
function(_kernshard_chain_launcher target)
  get_target_property(ours ${target} _KERNSHARD_LAUNCHER)
  foreach(language IN ITEMS CXX CUDA)
    get_property(theirs TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER ${ours} ${theirs})
  endforeach()
endfunction()
