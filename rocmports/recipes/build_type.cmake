# Makes up for a build type, without choosing one: Release defines NDEBUG, so no assert() could fail.

# Given to `cmake -C`, it has each project() read a copy, which is there whenever CMake runs again.
if(NOT CMAKE_CURRENT_LIST_DIR MATCHES "/CMakeFiles$")
  set(copy "${CMAKE_BINARY_DIR}/CMakeFiles/build_type.cmake")
  configure_file("${CMAKE_CURRENT_LIST_FILE}" "${copy}" COPYONLY)
  set(CMAKE_PROJECT_INCLUDE_BEFORE "${copy}" CACHE FILEPATH "Read before each project()")
  return()
endif()
include_guard(GLOBAL)

# On Windows, CMake would choose Debug, whose runtime library may not be passed on to users.
if(CMAKE_HOST_WIN32)
  set(CMAKE_BUILD_TYPE "$ENV{CMAKE_BUILD_TYPE}" CACHE STRING "The type of build, if any")
endif()

# With no build type, optimises as Release does, unless the project's flags name a level.
function(rocm_ports_optimise folder)
  set(options "")
  foreach(language C CXX HIP Fortran)
    get_directory_property(own DIRECTORY "${folder}" DEFINITION CMAKE_${language}_FLAGS)
    get_directory_property(release DIRECTORY "${folder}" DEFINITION CMAKE_${language}_FLAGS_RELEASE_INIT)
    if(NOT " ${own}" MATCHES " [-/]O" AND " ${release}" MATCHES " ([-/]O[0-9])")
      list(APPEND options "$<$<AND:$<CONFIG:>,$<COMPILE_LANGUAGE:${language}>>:${CMAKE_MATCH_1}>")
    endif()
  endforeach()
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "INTERFACE_LIBRARY|UTILITY")
      target_compile_options(${target} BEFORE PRIVATE ${options}) # The target's own come later, and win.
    endif()
  endforeach()
  get_directory_property(subfolders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    rocm_ports_optimise("${subfolder}")
  endforeach()
endfunction()

# Has CTest run the tests of the configuration that is built, as `ctest -C` would.
function(rocm_ports_name_configuration)
  set(built "${CMAKE_BUILD_TYPE}")
  get_property(has_several GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(has_several)
    string(REGEX MATCH "[^;]+" built "${CMAKE_DEFAULT_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}")
  endif()
  set(script "${CMAKE_BINARY_DIR}/CMakeFiles/test_configuration.cmake")
  file(WRITE "${script}" "if(NOT CTEST_CONFIGURATION_TYPE)\n  set(CTEST_CONFIGURATION_TYPE \"${built}\")\nendif()\n")
  get_directory_property(others TEST_INCLUDE_FILES)
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "${script}" ${others})
endfunction()

# The project may choose a type or flags anywhere, so both wait for its end. Older CMakes cannot.
if(NOT CMAKE_VERSION VERSION_LESS 3.19)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL rocm_ports_optimise "${CMAKE_SOURCE_DIR}")
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL rocm_ports_name_configuration)
endif()
