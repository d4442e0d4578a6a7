.PHONY: build
build:
	cmake -B build $(CMAKE_ARGS)
	cmake --build build --config Release
