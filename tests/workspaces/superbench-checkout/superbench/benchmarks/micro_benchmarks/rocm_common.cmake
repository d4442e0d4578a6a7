find_package(hip REQUIRED)
add_executable(${PROJECT_NAME} ../kernel.cpp)
target_link_libraries(${PROJECT_NAME} hip::device)
install(TARGETS ${PROJECT_NAME} RUNTIME DESTINATION bin)
