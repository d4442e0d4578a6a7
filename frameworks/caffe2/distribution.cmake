# Lets PyTorch find a distribution's ROCm. CMake includes this after the project() command.
#
# Without ROCM_PATH, PyTorch looks in /opt/rocm and then builds for the CPU alone. With it, FindHIP
# expects clang in /usr/bin, and clang expects its device libraries in /usr/amdgcn. So the variable
# is set only while CMake configures, and both places are named.
include_guard(GLOBAL)

find_program(ROCMPORTS_HIPCONFIG hipconfig REQUIRED)
execute_process(COMMAND ${ROCMPORTS_HIPCONFIG} --hipclangpath
                OUTPUT_VARIABLE HIP_CLANG_PATH OUTPUT_STRIP_TRAILING_WHITESPACE)
file(GLOB bitcode "${HIP_CLANG_PATH}/../lib/clang/*/amdgcn/bitcode")
if(bitcode)
  set(ENV{HIP_DEVICE_LIB_PATH} "${bitcode}")
endif()
set(ENV{ROCM_PATH} /usr)
list(APPEND CMAKE_MODULE_PATH "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/cmake/hip")
