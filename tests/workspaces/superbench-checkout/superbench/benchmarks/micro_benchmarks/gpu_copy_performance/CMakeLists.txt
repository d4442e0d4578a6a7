cmake_minimum_required(VERSION 3.18)
project(gpu_copy CXX)
include(../rocm_common.cmake)
