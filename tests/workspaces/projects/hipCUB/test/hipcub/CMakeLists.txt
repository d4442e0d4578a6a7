set(AMDGPU_TEST_TARGETS "" CACHE STRING "The kinds of GPU to test on. Empty for the default one")

function(add_hipcub_test TEST_NAME TEST_SOURCE)
  get_filename_component(TEST_TARGET ${TEST_SOURCE} NAME_WE)
  if(USE_HIPCXX)
    set_source_files_properties(${TEST_SOURCE} PROPERTIES LANGUAGE HIP)
  endif()
  add_executable(${TEST_TARGET} ${TEST_SOURCE})
  target_link_libraries(${TEST_TARGET} PRIVATE GTest::gtest GTest::gtest_main hipcub)
  add_test(NAME ${TEST_NAME} COMMAND ./${TEST_TARGET})
  rocm_install(TARGETS ${TEST_TARGET} COMPONENT tests)
endfunction()

add_hipcub_test("hipcub.ThreadOperations" test_hipcub_thread.cpp)
