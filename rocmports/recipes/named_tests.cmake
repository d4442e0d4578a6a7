# Gives LABEL to each test whose name matches one of PATTERN_1 to PATTERN_<PATTERNS>, as the lists of
# tests are read. CMake keeps a command that is redefined, under a leading underscore.
function(add_test name)
  set(call "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    # Each argument is passed on by its name, since a list would split those that hold semicolons.
    string(APPEND call " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(${call})")
  foreach(index RANGE 1 ${PATTERNS})
    if(name MATCHES "${PATTERN_${index}}")
      set_tests_properties("${name}" PROPERTIES LABELS ${LABEL})
    endif()
  endforeach()
endfunction()
