cmake_minimum_required(VERSION 3.21)
project(fallback LANGUAGES CXX HIP)

add_executable(fallback fallback.hip)

enable_testing()
add_test(NAME enough-memory COMMAND fallback 1024)
add_test(NAME low-memory COMMAND fallback 1000000000000000)
