cmake_minimum_required(VERSION 3.10)

foreach(default "HIP_PATH;/opt/rocm/hip" "ROCM_PATH;/opt/rocm/")
    list(GET default 0 name)
    list(GET default 1 folder)
    if(NOT DEFINED ENV{${name}})
        set(ENV{${name}} ${folder})
    endif()
    set(${name} $ENV{${name}} CACHE PATH "Where it is installed")
endforeach()
set(CMAKE_MODULE_PATH "${HIP_PATH}/cmake" "${ROCM_PATH}/lib/cmake")

project(mixbench-hip LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

list(APPEND CMAKE_PREFIX_PATH ${ROCM_PATH}/hip ${ROCM_PATH})
find_package(HIP)
if(NOT HIP_FOUND)
    message(FATAL_ERROR "Could not find HIP. Install it in /opt/rocm/hip, or set HIP_PATH.")
endif()

execute_process(COMMAND git describe --tags --always
                OUTPUT_VARIABLE revision OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(WRITE version_info.h "#define VERSION_INFO \"${revision}\"\n")

set(CMAKE_CXX_COMPILER ${HIP_HIPCC_EXECUTABLE})
set(CMAKE_CXX_LINKER ${HIP_HIPCC_EXECUTABLE})
set(CMAKE_BUILD_TYPE Release)

include_directories("../include")
set_source_files_properties(main-hip.cpp PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
add_executable(mixbench-hip main-hip.cpp)
