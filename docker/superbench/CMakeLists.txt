# hipblaslt-bench alone, against the installed hipBLASLt. From ROCm 7.2 on, upstream's own build
# makes the client only together with the library. SOURCE is a hipBLASLt checkout.
cmake_minimum_required(VERSION 3.21)
project(hipblaslt-bench CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(hip REQUIRED)
find_package(OpenMP REQUIRED)
# Not its imported target, whose definitions would ask for rocRoller's headers.
find_library(HIPBLASLT hipblaslt REQUIRED)
find_library(OPENBLAS openblas REQUIRED)
find_library(ROCM_SMI rocm_smi64)

set(sources argument_model cblas_interface efficiency_monitor hipblaslt_arguments
            hipblaslt_init_device hipblaslt_parse_data hipblaslt_random singletons utility)
list(TRANSFORM sources REPLACE ".+" "${SOURCE}/clients/common/src/\\0.cpp")
set(internal library/src/amd_detail)
set(headers clients/common/include clients/bench/include library/include ${internal}/include
            ${internal}/rocblaslt/include ${internal}/rocblaslt/src/include tensilelite)
list(TRANSFORM headers PREPEND "${SOURCE}/")

add_executable(hipblaslt-bench "${SOURCE}/clients/bench/src/client.cpp" ${sources})
target_include_directories(hipblaslt-bench PRIVATE ${headers})
target_compile_definitions(hipblaslt-bench PRIVATE HIPBLASLT_BENCH HIPBLASLT_INTERNAL_API
                                                   ROCM_USE_FLOAT16)
target_link_libraries(hipblaslt-bench PRIVATE hip::device OpenMP::OpenMP_CXX ${HIPBLASLT} ${OPENBLAS})
if(ROCM_SMI)
  target_link_libraries(hipblaslt-bench PRIVATE ${ROCM_SMI})
endif()
