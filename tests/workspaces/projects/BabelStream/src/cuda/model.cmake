register_flag_required(CMAKE_CUDA_COMPILER "The whole path of nvcc")
register_flag_required(CUDA_ARCH "Such as sm_80")
enable_language(CUDA)
