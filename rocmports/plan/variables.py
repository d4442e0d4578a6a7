"""Which variables a step on the host gets, and which variables can change what is built."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from rocmports.system import files, visual_studio
from rocmports.system.operating import native
from rocmports.system.secrets import PROXY_VARIABLES
from rocmports.text import SECRET_NAME

T = TypeVar("T")

_COMPILERS = ("CC", "CXX", "FC", "HIPCXX")
DECLARED = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "PYTHONPATH", *_COMPILERS),
    *("CFLAGS", "CPPFLAGS", "CXXFLAGS", "FFLAGS", "HIPFLAGS", "LDFLAGS"),
)
"""The shell's variables that a step on the host gets. They are part of its key."""
ABOUT_THE_MACHINE = (
    *("HOME", "USER", "LOGNAME", "TMPDIR", "XDG_RUNTIME_DIR", *PROXY_VARIABLES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("PIP_CERT", "PIP_INDEX_URL", "PIP_CONFIG_FILE"),
)
"""Variables that say who runs the step and how to reach the network. They are in no key."""
_ABOUT_WINDOWS = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "OS"),
    *("USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES"),
    *("PROGRAMFILES(X86)", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS"),
)
_JOB_PREFIXES = ("SLURM", "PMI")
_RUN_TIME = re.compile(
    r"(AMD_LOG|AMD_SERIALIZE|HSA|MIOPEN_(LOG|ENABLE_LOGGING|FIND)|NCCL_DEBUG|GTEST|OMP|PYTEST)_.*"
    r"|HIP_LAUNCH_BLOCKING|ROCBLAS_LAYER|MIOPEN_ENABLE_LOGGING|NCCL_DEBUG"
)
_UNSEEN_BY_CCACHE = re.compile(
    r"HIPCC_.*|(HIP|HIP_CLANG|HIP_DEVICE_LIB|DEVICE_LIB|ROCM)_PATH|CCC_.*|CCACHE_NAMESPACE"
)
_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "ld", "cmake", "ninja", "make", "hipcc", "python3")


def declared() -> dict[str, str]:
    own = {name: os.environ[name] for name in DECLARED if name in os.environ}
    return {**own, **visual_studio.variables()}


def inherited() -> dict[str, str]:
    """Return the shell's variables that a step on the host gets."""
    names = (*DECLARED, *ABOUT_THE_MACHINE, *(_ABOUT_WINDOWS if native.NAME == "windows" else ()))
    return {
        name: text
        for name, text in os.environ.items()
        if name in names or name.startswith(_JOB_PREFIXES)
    }


def of_the_host() -> dict[str, str]:
    """Return all that a step on the host gets from the machine."""
    return {"LANG": "C.UTF-8", **inherited(), **visual_studio.variables()}


def for_building(env: Mapping[str, T]) -> list[tuple[str, T]]:
    """Return the variables that a compiler or a build system might act on.

    PATH is left out, because `tools` tells what it leads to.
    """
    names = (name for name in sorted(env) if name != "PATH" and not SECRET_NAME.search(name))
    return [(name, env[name]) for name in names if not _RUN_TIME.fullmatch(name)]


def unseen_by_ccache(env: Mapping[str, T]) -> list[tuple[str, T]]:
    """Return the variables that change what hipcc or clang make of the same text and flags."""
    return [(name, env[name]) for name in sorted(env) if _UNSEEN_BY_CCACHE.fullmatch(name)]


def tools(env: Mapping[str, str], more: Iterable[str] = ()) -> list[object]:
    """Return what changes when one of the host's build tools, or of `more`, is replaced."""
    named = (word for name in _COMPILERS for word in env.get(name, "").split())
    found = (native.find_program(name, env.get("PATH")) for name in (*_TOOLS, *named, *more))
    return [(os.path.realpath(path), files.state(path, follow=True)) for path in found if path]
