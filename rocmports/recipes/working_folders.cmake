# Asks CTest about the tests of the CMake build in BUILD, to run a program where the project does.
execute_process(
  COMMAND ctest --show-only=json-v1
  WORKING_DIRECTORY "${BUILD}"
  OUTPUT_VARIABLE tests
  ERROR_QUIET
)

# Sets FOLDER to the working folder of the first test that runs `program`, or else to its own folder.
# The text is searched, since string(JSON) would parse all of it again for each test.
function(find_working_folder program)
  get_filename_component(FOLDER "${program}" DIRECTORY)
  get_filename_component(name "${program}" NAME)
  string(FIND "${tests}" "/${name}\"" start)
  if(start GREATER -1)
    string(SUBSTRING "${tests}" ${start} -1 rest)
    if(rest MATCHES "\"WORKING_DIRECTORY\",[ \r\n]*\"value\" : (\"[^\r\n]*\")")
      string(JSON FOLDER GET "[${CMAKE_MATCH_1}]" 0)
    endif()
  endif()
  set(FOLDER "${FOLDER}" PARENT_SCOPE)
endfunction()
