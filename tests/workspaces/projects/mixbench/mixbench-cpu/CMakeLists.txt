cmake_minimum_required(VERSION 3.10)
project(mixbench-cpu LANGUAGES CXX)
include_directories("../include")
add_executable(mixbench-cpu main.cpp)
