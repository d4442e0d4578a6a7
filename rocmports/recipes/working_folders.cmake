# Asks CTest about the tests of the CMake build in BUILD, to run a program where the project does.
# This is done as the suite starts, since a project may need the GPU to list its tests.

# Sets `key` to what all paths of one file have in common.
function(key_of path folder)
  get_filename_component(path "${path}" REALPATH BASE_DIR "${folder}")
  if(path MATCHES "[^/]*\\.exe$") # On Windows, a copy of the program may run.
    set(path "${CMAKE_MATCH_0}")
  endif()
  string(MD5 key "${path}")
  set(key ${key} PARENT_SCOPE)
endfunction()

# Notes a test's working folder, as RUNS_<key> of its program and as NAMES_<key> of each argument.
function(note_working_folder test)
  string(JSON words ERROR_VARIABLE has_no_command LENGTH "${test}" command)
  if(has_no_command)
    return()
  endif()
  string(JSON properties LENGTH "${test}" properties)
  foreach(index RANGE ${properties})
    string(JSON name ERROR_VARIABLE ignored GET "${test}" properties ${index} name)
    if(name STREQUAL "WORKING_DIRECTORY")
      string(JSON folder GET "${test}" properties ${index} value)
    endif()
  endforeach()
  set(role RUNS)
  math(EXPR last "${words} - 1")
  foreach(index RANGE ${last})
    string(JSON word GET "${test}" command ${index})
    key_of("${word}" "${folder}")
    if(NOT DEFINED ${role}_${key})
      set(${role}_${key} "${folder}" PARENT_SCOPE)
    endif()
    set(role NAMES)
  endforeach()
endfunction()

# Sets FOLDER to the working folder of the first test that runs `program`, or else of the first that
# passes it to another, such as mpirun, or else to its own folder.
function(find_working_folder program)
  get_filename_component(folder "${program}" DIRECTORY)
  key_of("${program}" "${folder}")
  foreach(role NAMES RUNS)
    if(DEFINED ${role}_${key})
      set(folder "${${role}_${key}}")
    endif()
  endforeach()
  set(FOLDER "${folder}" PARENT_SCOPE)
endfunction()

execute_process(
  COMMAND ctest --show-only=json-v1
  WORKING_DIRECTORY "${BUILD}"
  OUTPUT_VARIABLE listing
  ERROR_QUIET
)
# string(JSON) parses all of its text for each call, so the array is made a list of its objects. Only
# those end in a line that is indented once. A list takes no semicolon or lone bracket in an item.
string(REGEX MATCH "{.*" listing "${listing}")
string(JSON tests ERROR_VARIABLE ignored GET "${listing}" tests)
string(REPLACE ";" "\\u003b" tests "${tests}")
string(ASCII 1 opening)
string(ASCII 2 closing)
string(REPLACE "[" "${opening}" tests "${tests}")
string(REPLACE "]" "${closing}" tests "${tests}")
string(REGEX MATCH "{.*}" tests "${tests}")
string(REPLACE "\n  }," "};" tests "${tests}")
foreach(test IN LISTS tests)
  string(REPLACE "${opening}" "[" test "${test}")
  string(REPLACE "${closing}" "]" test "${test}")
  note_working_folder("${test}")
endforeach()
