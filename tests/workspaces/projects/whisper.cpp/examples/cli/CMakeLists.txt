set(TARGET whisper-cli)
add_executable(${TARGET} cli.cpp)
target_link_libraries(${TARGET} PRIVATE ggml)
install(TARGETS ${TARGET} RUNTIME)
