"""Finds Visual Studio's C++ tools, whose headers and libraries ROCm's clang needs on Windows."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath, PureWindowsPath

from rocmports.system import process
from rocmports.system.operating import native

VARIABLES = ("PATH", "INCLUDE", "LIB", "LIBPATH", "VCTOOLSINSTALLDIR", "WINDOWSSDKDIR")
"""What a build needs of the variables that vcvars64.bat sets."""
_COMPILERS = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
_FIRST_OF_2022 = (14, 30)
_FIRST_CLASHING = (14, 51)
"""From this MSVC on, <cmath> defines functions that older clangs declare again for the GPU."""
_FIRST_MENDED_ROCM = (7, 14)


@cache
def variables() -> Mapping[str, str]:
    """Return `VARIABLES` as the x64 Native Tools prompt has them, or nothing if there is none."""
    if native.NAME != "windows":
        return {}
    in_that_prompt = os.environ.get("VSCMD_ARG_TGT_ARCH") == "x64"
    found = os.environ if in_that_prompt else _after_vcvars()
    return {name: found[name] for name in VARIABLES if name in found}


def _toolset(folder: PurePath) -> tuple[int, ...]:
    """Return the version of a folder such as VC/Tools/MSVC/14.44.35207, or () for another."""
    is_one = re.fullmatch(r"[0-9]+(\.[0-9]+)+", folder.name)
    return tuple(map(int, folder.name.split("."))) if is_one else ()


def choose(installations: Sequence[Path]) -> tuple[Path, str]:
    """Return the installation with the newest toolset that suits every ROCm, and that toolset.

    If there is none, return the first installation, and no toolset.
    """
    suitable = [
        (_toolset(folder), home, folder.name)
        for home in installations
        for folder in home.glob("VC/Tools/MSVC/*")
        if _FIRST_OF_2022 <= _toolset(folder) < _FIRST_CLASHING
        and (folder / "lib/x64/msvcrt.lib").is_file()
    ]
    return max(suitable)[1:] if suitable else (installations[0], "")


def _after_vcvars() -> dict[str, str]:
    programs = os.environ.get("PROGRAMFILES(X86)", "C:/Program Files (x86)")
    vswhere = Path(programs, "Microsoft Visual Studio/Installer/vswhere.exe")
    newest_first = "-sort", "-products", "*", "-requires", _COMPILERS
    if not (
        listed := process.ask(vswhere, *newest_first, "-utf8", "-property", "installationPath")
    ):
        return {}
    folder, toolset = choose([Path(line) for line in listed.splitlines()])
    option = f"-vcvars_ver={toolset}" if toolset else ""
    with suppress(OSError, subprocess.SubprocessError):
        # cmd starts in the script's folder, so that it parses no path. /u has it print UTF-16.
        printed = subprocess.run(
            [
                os.environ.get("COMSPEC", "cmd"),
                "/d",
                "/u",
                "/c",
                rf"call .\vcvars64.bat {option} >nul && set",
            ],
            cwd=folder / "VC/Auxiliary/Build",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
            check=True,
        ).stdout.decode("utf-16-le", "replace")
        pairs = (line.partition("=") for line in printed.splitlines())
        return {name.upper(): text for name, _, text in pairs}
    return {}


def lacking(*, with_cmake: bool = True) -> str:
    """Return what a build lacks here, with the remedy, or nothing if all is there."""
    found = variables()
    libraries = [Path(folder) for folder in found.get("LIB", "").split(";") if folder]
    path = found.get("PATH", os.environ.get("PATH"))
    missing = [
        what
        for what, file in (("Visual Studio's C++ tools", "msvcrt"), ("a Windows SDK", "kernel32"))
        if not any((folder / f"{file}.lib").is_file() for folder in libraries)
    ]
    programs = ("cmake", "ninja") if with_cmake else ()
    missing += (name for name in programs if not native.find_program(name, path))
    if not missing:
        return ""
    return (
        f"building on Windows needs what this machine lacks: {', '.join(missing)}. Install Visual "
        "Studio 2022 or its Build Tools, with the workload 'Desktop development with C++'."
    )


def clash_with(rocm_version: str) -> str:
    """Return why no HIP file would compile with this ROCm and the toolset in use, or nothing."""
    folder = PureWindowsPath(variables().get("VCTOOLSINSTALLDIR", ""))
    rocm = tuple(map(int, re.findall("[0-9]+", rocm_version)[:2]))
    if _toolset(folder) < _FIRST_CLASHING or rocm >= _FIRST_MENDED_ROCM:
        return ""
    return (
        f"the <cmath> of MSVC {folder.name} clashes with the HIP headers of ROCm {rocm_version}. "
        "Add the MSVC 14.44 build tools in Visual Studio's installer and start from a plain "
        "prompt, or use ROCm {}.{} or later.".format(*_FIRST_MENDED_ROCM)
    )
