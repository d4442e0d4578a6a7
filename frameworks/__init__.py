"""The shipped ports. Each package's `__init__` is light: its steps load only when it runs."""

from frameworks import whisper

PORTS = (whisper.ENTRY,)
