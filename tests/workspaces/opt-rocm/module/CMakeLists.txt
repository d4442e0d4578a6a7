cmake_minimum_required(VERSION 3.21)
project(module LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH /opt/rocm/lib/cmake/hip)
find_package(HIP REQUIRED MODULE)
set_source_files_properties(../kernel.cpp PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
hip_add_executable(kernel ../kernel.cpp HIPCC_OPTIONS --offload-arch=gfx90a)
