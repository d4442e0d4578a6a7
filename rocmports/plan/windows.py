"""What a plan for Windows does otherwise: the names of files, and where the HIP runtime lies."""

import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.plan.steps import Arg, Command, Output, join
from rocmports.results.model import Verdict
from rocmports.system import files

NO_CONTAINERS = (
    "containers are not offered on Windows, since ROCm's images and GPU devices are Linux's"
)
NO_REHEARSALS = "the virtual GPU stands in for Linux's driver, so nothing is rehearsed on Windows"
_RUNTIME = ("amdhip64*.dll", "amd_comgr*.dll", "rocm_kpack.dll")


def file_name(name: str) -> str:
    """Return what a program or library is called on Windows, given its name on Linux."""
    folder, slash, last = name.rpartition("/")
    if library := re.fullmatch(r"(?:lib)?(.+)\.so(\.[0-9]+)*", last):
        return f"{folder}{slash}{library[1]}.dll"
    return name if last.lower().endswith((".exe", ".dll", ".pyd")) else f"{name}.exe"


def with_own_runtime(command: Command, prefix: Arg, folder: Path) -> Command:
    """Return a build that puts this ROCm's HIP runtime beside each program in `folder`.

    Windows searches System32 before PATH, so the programs would be tested with the driver's.
    """
    return replace(command, review=partial(_place_runtime, prefix, folder))


def _place_runtime(prefix: Arg, folder: Path, output: Output, verdict: Verdict) -> Verdict:
    originals = [dll for name in _RUNTIME for dll in Path(str(join(prefix)), "bin").glob(name)]
    programs = (path.relative_to(folder) for path in folder.rglob("*.exe"))
    for place in {path.parent for path in programs if "CMakeFiles" not in path.parts}:
        for original in originals:
            # A hard link could not be removed while any program has that DLL loaded.
            if files.state(copy := folder / place / original.name) != files.state(original):
                files.remove(copy)
                shutil.copy2(original, copy)
    return verdict
