cmake_minimum_required(VERSION 3.21)
project(kernels LANGUAGES CXX HIP)

find_package(GTest REQUIRED)
find_package(rocblas REQUIRED)
add_library(kernels SHARED kernels.hip)
target_link_libraries(kernels roc::rocblas)
add_executable(gtests gtests.cpp)
target_link_libraries(gtests kernels GTest::gtest_main)

enable_testing()
foreach(name Launches Checks Refused Parses BadParser)
  add_test(NAME ${name} COMMAND gtests --gtest_filter=Kernel.${name})
endforeach()
