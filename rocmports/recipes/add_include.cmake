# cmake -DBUILD=FOLDER -P add_include.cmake
#
# Has CTest read the script that ROCMPORTS_CTEST_SCRIPT names before the build's tests. Without that
# variable the lines do nothing, so they may stay in a build that is kept.
set(lines [[
set(script "$ENV{ROCMPORTS_CTEST_SCRIPT}")
unset(ENV{ROCMPORTS_CTEST_SCRIPT}) # A test may run CTest itself.
if(script)
  include("${script}")
endif()
]])
if(EXISTS "${BUILD}/CTestTestfile.cmake")
  file(READ "${BUILD}/CTestTestfile.cmake" tests)
  if(NOT tests MATCHES "ROCMPORTS_CTEST_SCRIPT")
    file(WRITE "${BUILD}/CTestTestfile.cmake" "${lines}${tests}")
  endif()
endif()
