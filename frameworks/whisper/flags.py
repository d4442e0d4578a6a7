"""The options of whisper.cpp's tasks."""

from rocmports.api import options

MODEL = options.value(
    "model",
    "The ggml model to use, as a file or URL (default: openai/whisper-tiny).",
    options.file_or_url,
    None,
)
CMAKE = options.repeated(
    "cmake-option", "Pass -DNAME=VALUE to the port's CMake build. Repeatable.", options.assignment
)
OPTIONS = (MODEL, CMAKE)
