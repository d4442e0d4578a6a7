"""The options of SuperBench's tasks."""

import re

from rocmports.api import BadInput, options


def _ref(text: str) -> str:
    if not re.fullmatch(r"\w[\w./+-]*", text):
        raise BadInput(f"{text!r} is not a branch, tag or commit, such as develop.")
    return text


CONFIG = options.value(
    "sb-config",
    "Your own SuperBench config file. Run it with `--suite config`.",
    options.existing,
    None,
)
EXTRAS = options.listed(
    "sb-extra",
    "Add mlc or transformer-engine to SuperBench's image.",
    options.choice("mlc", "transformer-engine"),
)
LOCK = options.value(
    "sb-lock",
    "Install SuperBench's Python packages from this requirements file, which must have hashes.",
    options.existing,
    None,
)
RCCL_TESTS = options.value(
    "sb-rccl-tests",
    "Build this git ref of rccl-tests, instead of the one for the ROCm release.",
    _ref,
    "",
)
OPTIONS = (CONFIG, EXTRAS, LOCK, RCCL_TESTS)
