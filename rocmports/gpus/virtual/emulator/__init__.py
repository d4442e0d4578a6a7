"""The emulator, which makes a virtual GPU compute. c/emulator.h says how it works."""
