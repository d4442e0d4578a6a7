# Acts on each test as the lists of tests are read. CMake keeps a command that is redefined, under a
# leading underscore.
# - It gives LABEL to a test whose name matches one of PATTERN_1 to PATTERN_<PATTERNS>, or has its
#   MD5 digest in a variable's name, NAMED_<digest>.
# - It gives each the time limit DEFAULT_TIMEOUT, if that is set. The test's own comes later, and wins.
# - On a GPU, it gives a test its own folder for the HIP runtime's logs, as gpus/evidence.py reads it.
function(add_test name)
  set(call "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    # Each argument is passed on by its name, since a list would split those that hold semicolons.
    string(APPEND call " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(${call})")
  string(MD5 digest "${name}")
  if(DEFAULT_TIMEOUT)
    set_tests_properties("${name}" PROPERTIES TIMEOUT ${DEFAULT_TIMEOUT})
  endif()
  if(NAMED_${digest})
    set_tests_properties("${name}" PROPERTIES LABELS ${LABEL})
  elseif(PATTERNS)
    foreach(index RANGE 1 ${PATTERNS})
      if(name MATCHES "${PATTERN_${index}}")
        set_tests_properties("${name}" PROPERTIES LABELS ${LABEL})
      endif()
    endforeach()
  endif()
  if("$ENV{AMD_LOG_LEVEL_FILE}" MATCHES "/hip-logs/hip$" AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.22)
    set(folder "$ENV{AMD_LOG_LEVEL_FILE}.${digest}")
    file(WRITE "${folder}/program" "${name}")
    string(REPLACE ";" "\\;" log "${folder}/hip")
    # These are applied after the test's own ENVIRONMENT.
    set(changes "AMD_LOG_LEVEL=set:$ENV{AMD_LOG_LEVEL};AMD_LOG_MASK=set:$ENV{AMD_LOG_MASK}")
    set_tests_properties("${name}" PROPERTIES
      ENVIRONMENT_MODIFICATION "${changes};AMD_LOG_LEVEL_FILE=set:${log}")
  endif()
endfunction()
