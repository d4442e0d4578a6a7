include_guard(GLOBAL)
set(ROCM_EXAMPLES_WERROR_DEV OFF CACHE BOOL "Make CMake's warnings for developers errors")

function(select_gpu_language)
    set(ROCM_EXAMPLES_GPU_LANGUAGE "HIP" CACHE STRING "HIP or CUDA")
    set_property(CACHE ROCM_EXAMPLES_GPU_LANGUAGE PROPERTY STRINGS HIP CUDA)
endfunction()
