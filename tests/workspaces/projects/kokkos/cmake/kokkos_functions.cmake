# Declares Kokkos_${suffix}, and gives its value to KOKKOS_${suffix}.
macro(kokkos_option suffix default help)
  if("KOKKOS_${suffix}" IN_LIST KOKKOS_GIVEN_VARIABLES)
    message(FATAL_ERROR "KOKKOS_${suffix} has the wrong case. Write Kokkos_${suffix}.")
  endif()
  set(Kokkos_${suffix} ${default} CACHE BOOL "${help}")
  set(KOKKOS_${suffix} ${Kokkos_${suffix}})
endmacro()

macro(kokkos_enable_option suffix default help)
  kokkos_option(ENABLE_${suffix} ${default} "${help}")
endmacro()

macro(kokkos_device_option suffix default)
  kokkos_enable_option(${suffix} ${default} "Whether to build ${suffix} backend")
endmacro()

function(kokkos_add_executable_and_test root)
  cmake_parse_arguments(PARSE "" "" "SOURCES" ${ARGN})
  set(EXE_NAME ${PROJECT_NAME}_${root})
  add_executable(${EXE_NAME} ${PARSE_SOURCES})
  target_link_libraries(${EXE_NAME} PRIVATE kokkoscore)
  add_test(NAME ${EXE_NAME} COMMAND ${EXE_NAME})
endfunction()
