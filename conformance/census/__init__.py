"""Offers the emulator every instruction of a library. This runs inside the library's image."""
