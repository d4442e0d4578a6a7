# Run in a build folder that has just been configured: cmake -P find_hip_ccache.cmake
#
# FindHIP's hip_add_library and hip_add_executable compile each object through a script that they
# write, which heeds no launcher. This puts ccache before the hipcc in those scripts.
file(GLOB_RECURSE scripts "*_generated_*.o.cmake" "*_generated_*.obj.cmake")
foreach(script IN LISTS scripts)
  file(READ "${script}" text)
  string(REGEX REPLACE "COMMAND (\"\\\${__CC}\"[ \n]+-c[ \n])" "COMMAND ccache \\1" text "${text}")
  file(WRITE "${script}" "${text}")
endforeach()
