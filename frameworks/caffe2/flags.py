"""The options of Caffe2's tasks."""

import re

from rocmports.api import BadInput, options


def _compiler(text: str) -> tuple[str, str]:
    """Return the compiler's family, and the end of its programs' names."""
    if not (match := re.fullmatch(r"(gcc|clang)(?:-?([0-9]+(?:\.[0-9]+)?))?", text.lower())):
        raise BadInput(f"{text!r} is not a compiler such as gcc, gcc13, clang or clang18.")
    return match[1], f"-{match[2]}" if match[2] else ""


def _python(text: str) -> str:
    if not re.fullmatch(r"3\.(?:[89]|[1-9][0-9])", text):
        raise BadInput(f"Python {text} cannot be installed. Name 3.8 or later, such as 3.10.")
    return text


COMPILER = options.value(
    "compiler", "Caffe2's host compiler, such as clang18 (default: gcc).", _compiler, None
)
PYTHON = options.value(
    "python", "Caffe2's Python version, such as 3.10 (default: the image's).", _python, None
)
CMAKE = options.repeated(
    "cmake-option", "Pass -DNAME=VALUE to the port's CMake build. Repeatable.", options.assignment
)
LIMIT = options.value(
    "program-timeout",
    "The time limit for each gtest program or Python test (default: 15m).",
    options.duration,
    900.0,
)
WHEEL = options.value(
    "wheel", "Use this wheel, as a file or URL, instead of AMD's.", options.file_or_url, None
)
OPTIONS = (COMPILER, PYTHON, CMAKE, LIMIT, WHEEL)
