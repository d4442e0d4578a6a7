cmake_minimum_required(VERSION 3.18)
project(kernel_launch_overhead CXX)
include(../rocm_common.cmake)
