"""Tries the emulator on the code and the tests of Debian's ROCm libraries."""
