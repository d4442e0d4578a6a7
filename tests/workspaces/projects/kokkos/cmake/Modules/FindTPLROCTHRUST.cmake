set(AMDGPU_TARGETS "" CACHE STRING "Empty, since Kokkos names the GPU itself")
set(GPU_TARGETS "" CACHE STRING "Empty, since Kokkos names the GPU itself")
find_package(rocthrust REQUIRED)
list(APPEND KOKKOS_LIBRARIES roc::rocthrust)
