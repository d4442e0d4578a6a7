# Runs the command after `--`, which configures SOURCE in FOLDER, and leaves there all that `init` reads.
# It succeeds even if that command fails, since a failure is something to learn from.
get_filename_component(SOURCE "${SOURCE}" ABSOLUTE) # With the slashes that CMake writes.
get_filename_component(FOLDER "${FOLDER}" ABSOLUTE)
set(notes "${FOLDER}/rocm-ports-init")
file(WRITE "${notes}/folders.txt" "${SOURCE}\n${FOLDER}\n")
file(WRITE "${FOLDER}/.cmake/api/v1/query/codemodel-v2" "")

# In brackets, a word keeps its semicolons.
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(number RANGE ${last})
  if(DEFINED command)
    string(APPEND command " [====[${CMAKE_ARGV${number}}]====]")
  elseif(CMAKE_ARGV${number} STREQUAL "--")
    set(command "")
  endif()
endforeach()
set(tracing --trace-expand --trace-format=json-v1 "--trace-redirect=${notes}/trace.json")
cmake_language(EVAL CODE "
  execute_process(
    COMMAND ${command} \${tracing} RESULT_VARIABLE status
    OUTPUT_VARIABLE output ERROR_VARIABLE output ECHO_OUTPUT_VARIABLE ECHO_ERROR_VARIABLE
  )"
)
file(WRITE "${notes}/output.txt" "${output}")
if(status)
  return()
endif()

execute_process(COMMAND ${CMAKE_COMMAND} --build ${FOLDER} -- -t graph all OUTPUT_FILE ${notes}/all.dot)

# CTest leaves out a test's command unless the program exists, so empty files stand in for them.
file(GLOB replies ${FOLDER}/.cmake/api/v1/reply/target-*.json)
foreach(reply IN LISTS replies)
  file(READ ${reply} target)
  string(JSON type GET "${target}" type)
  string(JSON path ERROR_VARIABLE unused GET "${target}" artifacts 0 path)
  string(JSON imported ERROR_VARIABLE unused GET "${target}" imported)
  if(type STREQUAL "EXECUTABLE" AND NOT imported)
    get_filename_component(path "${path}" ABSOLUTE BASE_DIR ${FOLDER})
    file(APPEND "${path}" "")
  endif()
endforeach()
execute_process(
  COMMAND ${CMAKE_CTEST_COMMAND} --show-only=json-v1
  WORKING_DIRECTORY ${FOLDER}
  OUTPUT_FILE ${notes}/tests.json
)
