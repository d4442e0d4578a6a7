"""How to start this tool again: from the user's shell, or in a cluster's job."""

import shutil
import sys
from pathlib import Path

from rocmports.system.operating import native

_BESIDE_PYTHON = Path(sys.executable).with_name("rocm-ports")


def for_shell() -> str:
    """Return the word that starts the tool, for a command that the user is to type."""
    if shutil.which("rocm-ports"):
        return "rocm-ports"
    return native.find_program(str(_BESIDE_PYTHON), None) or "invoke"


def for_job() -> list[str]:
    """Return the words that start this very installation, whatever the job's PATH holds."""
    if _BESIDE_PYTHON.exists():
        return [str(_BESIDE_PYTHON)]
    return [sys.executable, "-m", "rocmports"]
