# Makes up for a build type, without choosing one: Release defines NDEBUG, so no assert() could fail.

# Given to `cmake -C`, it has each project() read a copy, which is there whenever CMake runs again.
if(NOT CMAKE_CURRENT_LIST_DIR MATCHES "/CMakeFiles$")
  set(copy "${CMAKE_BINARY_DIR}/CMakeFiles/build_type.cmake")
  configure_file("${CMAKE_CURRENT_LIST_FILE}" "${copy}" COPYONLY)
  if(NOT "${CMAKE_PROJECT_INCLUDE_BEFORE}" STREQUAL "${copy}")
    set(ROCM_PORTS_INCLUDES "${CMAKE_PROJECT_INCLUDE_BEFORE}" CACHE INTERNAL "The port's own")
    set(CMAKE_PROJECT_INCLUDE_BEFORE "${copy}" CACHE FILEPATH "Read before each project()" FORCE)
  endif()
  return()
endif()
foreach(rocm_ports_file IN LISTS ROCM_PORTS_INCLUDES)
  include("${rocm_ports_file}")
endforeach()
include_guard(GLOBAL)

# On Windows, CMake would choose Debug, whose runtime library may not be passed on to users.
if(CMAKE_HOST_WIN32)
  set(CMAKE_BUILD_TYPE "$ENV{CMAKE_BUILD_TYPE}" CACHE STRING "The type of build, if any")
endif()

# With no build type, puts Release's level of optimisation before all other flags of this directory.
# A compiler heeds the last level, so any that the project names wins.
function(rocm_ports_optimise)
  get_property(has_several GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(has_several OR NOT "${CMAKE_BUILD_TYPE}" STREQUAL "")
    return()
  endif()
  foreach(language C CXX HIP Fortran)
    if(" ${CMAKE_${language}_FLAGS_RELEASE_INIT}" MATCHES " ([-/]O[0-9])")
      set(CMAKE_${language}_FLAGS "${CMAKE_MATCH_1} ${CMAKE_${language}_FLAGS}" PARENT_SCOPE)
    endif()
  endforeach()

  # An ExternalProject reads this file too, since it finds its name in the cache that it starts with.
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(folder ${target} _EP_BINARY_DIR)
    if(folder AND NOT EXISTS "${folder}/CMakeCache.txt")
      file(WRITE "${folder}/CMakeCache.txt"
        "CMAKE_PROJECT_INCLUDE_BEFORE:FILEPATH=${CMAKE_CURRENT_FUNCTION_LIST_FILE}\n"
        "CMAKE_POLICY_DEFAULT_CMP0091:STRING=${CMAKE_POLICY_DEFAULT_CMP0091}\n")
    endif()
  endforeach()
endfunction()

function(rocm_ports_optimise_at_end_of_directory)
  get_directory_property(is_planned ROCM_PORTS_OPTIMISES)
  get_property(has_ended GLOBAL PROPERTY ROCM_PORTS_PROJECT_HAS_ENDED)
  if(NOT is_planned AND NOT has_ended) # After that, CMake makes targets of its own.
    set_property(DIRECTORY PROPERTY ROCM_PORTS_OPTIMISES TRUE)
    cmake_language(DEFER CALL rocm_ports_optimise)
  endif()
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
  rocm_ports_optimise_at_end_of_directory()
  # CMake reads this variable for each new target, so each directory that has one is reached.
  variable_watch(CMAKE_FOLDER rocm_ports_optimise_at_end_of_directory)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
    CALL set_property GLOBAL PROPERTY ROCM_PORTS_PROJECT_HAS_ENDED TRUE)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL rocm_ports_name_configuration)
endif()
