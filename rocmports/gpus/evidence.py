"""The one proof that a GPU did the work: a kernel of the program's own in the HIP runtime's log.

Many programs fall back to the CPU, or return early where they find no GPU, and still exit 0.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

LOG_NAME = "hip-kernels"
"""The runtime writes one log for each process, and adds the process's id to this name."""
LOG_FILE_VARIABLE = "AMD_LOG_LEVEL_FILE"
LOG_VARIABLES = {
    "AMD_LOG_LEVEL": "5",
    # Kernels, and every category newer than ROCm 7.2's, since launches move to one of those.
    "AMD_LOG_MASK": str(0x7FE00080),
    "AMD_LOG_LEVEL_SIZE": "64",  # Megabytes
}
VARIABLE_NAMES = (*LOG_VARIABLES, LOG_FILE_VARIABLE)
"""What a test runner that clears the environment must pass on to its tests."""
# The runtime's own kernels, which copy and fill memory, prove nothing.
# On Windows it runs on PAL, which words the line otherwise.
_LAUNCH = re.compile(rb"(?:ShaderName|!\s+kernel) : (?!__amd_rocclr_)(\S.*)")


def find(logs: Iterable[Path]) -> str:
    """Return a sentence that names a launched kernel, or nothing if the logs show none."""
    for path in logs:
        with path.open("rb") as file:
            for line in file:
                if launch := _LAUNCH.search(line):
                    kernel = launch[1].decode(errors="replace").strip()
                    return f"the HIP runtime launched {kernel[:200]}"
    return ""


def keep_one(logs: Sequence[Path]) -> Sequence[Path]:
    """Remove all logs but the first that shows a kernel, and return those that stay.

    A large suite starts thousands of processes, whose logs would fill a disk. If none shows a
    kernel, all stay, to tell why.
    """
    if proof := next((path for path in logs if find([path])), None):
        for path in logs:
            if path != proof:
                path.unlink()
    return [proof] if proof else logs
