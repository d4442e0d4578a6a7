"""Proof that a GPU worked. PyTorch's GPU tests return early, and pass, where they find none."""

import re
from pathlib import Path

from rocmports.plan.steps import OUT, Arg
from rocmports.text import read_log

_LOG = "hip-kernels"
LOGGING: dict[str, Arg] = {
    "AMD_LOG_LEVEL": "5",
    # Kernels, and every category newer than ROCm 7.2's, since launches move to one of those [U].
    "AMD_LOG_MASK": str(0x7FE00080),
    "AMD_LOG_LEVEL_FILE": OUT / _LOG,
    "AMD_LOG_LEVEL_SIZE": "64",
}
"""The HIP runtime logs kernel launches, to a file of at most 64 MB for each process."""
_LAUNCH = re.compile(r"ShaderName : (?!__amd_rocclr_)(.+)")


def launched(folder: Path) -> str:
    """A kernel that was launched, other than the runtime's own copies and fills."""
    for path in sorted(folder.glob(f"{_LOG}*")):
        if kernel := _LAUNCH.search(read_log(path)):
            return f"the HIP runtime launched {kernel[1][:200]}"
    return ""
