"""Learns how to build and test a CMake project, by configuring it."""
