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
    o.value("program", "A program, archive or Python script. Its arguments follow --.", str, "")
)
TO_RUN.shape = "positional"
MODULE = o.flag_only(o.value("module", "Or -m: run a Python module, such as pytest.", _module, ""))
MODULE.python_flag = "m"
WITH = o.flag_only(
    o.repeated("with", "A wheel, requirement or requirements file to install. Repeatable.", str)
)
PACKAGES = o.flag_only(
    o.listed("packages", "Further apt packages or ROCm libraries for the image.", _package)
)
