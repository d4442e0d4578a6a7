cmake_minimum_required(VERSION 3.10)
project(mixbench LANGUAGES CXX CUDA)
include_directories("../include")
add_executable(mixbench-cuda mix_kernels_cuda.cu)
