"""The flags of `rehearse` and `emulate`. Task listing imports this."""

import re

from rocmports.config import options as o
from rocmports.errors import BadInput


def _module(text: str) -> str:
    if not all(part.isidentifier() for part in text.split(".")):
        raise BadInput(f"{text!r} is not the name of a Python module, such as pytest.")
    return text


def _package(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.+:=~/-]*", text):
        raise BadInput(f"{text!r} is not the name of a package, such as rocfft or libnuma1.")
    return text


TO_RUN = o.flag_only(
    o.value(
        "program", "A program, archive or Python script, whose arguments go after `--`.", str, ""
    )
)
TO_RUN.shape = "positional"
MODULE = o.flag_only(
    o.value(
        "module",
        "Run a Python module, such as pytest, instead of PROGRAM (short: -m).",
        _module,
        "",
    )
)
MODULE.python_flag = "m"
WITH = o.flag_only(
    o.repeated(
        "with", "Install this wheel, requirement or requirements file first (repeatable).", str
    )
)
PACKAGES = o.flag_only(
    o.listed(
        "packages", "Add apt packages or ROCm libraries to the image, such as rocfft.", _package
    )
)
