"""whisper.cpp."""
