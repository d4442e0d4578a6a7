add_library(torch_hip SHARED ../aten/hip/Fill.hip)
target_link_libraries(torch_hip c10_hip)
add_executable(hip_fill_test ../aten/hip/hip_fill_test.cpp)
target_link_libraries(hip_fill_test torch_hip GTest::gtest_main)
