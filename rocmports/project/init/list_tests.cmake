# Writes two files into the configured build folder FOLDER: Ninja's graph of `all`, and CTest's tests.
execute_process(COMMAND ${CMAKE_COMMAND} --build ${FOLDER} -- -t graph all OUTPUT_FILE ${FOLDER}/all.dot)

# CTest leaves out a test's command unless the program exists, so empty files stand in for them.
file(GLOB replies ${FOLDER}/.cmake/api/v1/reply/target-*.json)
foreach(reply IN LISTS replies)
  file(READ ${reply} target)
  string(JSON type GET "${target}" type)
  string(JSON path ERROR_VARIABLE unused GET "${target}" artifacts 0 path)
  if(type STREQUAL "EXECUTABLE")
    get_filename_component(path "${path}" ABSOLUTE BASE_DIR ${FOLDER})
    file(APPEND "${path}" "")
  endif()
endforeach()
execute_process(
  COMMAND ${CMAKE_CTEST_COMMAND} --show-only=json-v1
  WORKING_DIRECTORY ${FOLDER}
  OUTPUT_FILE ${FOLDER}/tests.json
)
