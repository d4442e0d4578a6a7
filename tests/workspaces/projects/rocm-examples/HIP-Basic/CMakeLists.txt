cmake_minimum_required(VERSION 3.21 FATAL_ERROR)
project(HIP-Basic LANGUAGES CXX)
include(CTest)
set(ROCM_ROOT "/opt/rocm" CACHE PATH "Where ROCm is")
file(RELATIVE_PATH place ${CMAKE_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin/${place})

add_subdirectory(device_query)
add_subdirectory(saxpy)

find_package(glfw3)
if(NOT glfw3_FOUND)
    message("GLFW not found, so the OpenGL example is left out")
endif()
