"""The options of whisper.cpp's tasks."""

from rocmports.api import options

MODEL = options.value(
    "model", "A ggml model's file or URL (openai/whisper-tiny).", options.file_or_url, None
)
CMAKE = options.repeated("cmake-option", "An option for the port's CMake.", options.assignment)
OPTIONS = (MODEL, CMAKE)
