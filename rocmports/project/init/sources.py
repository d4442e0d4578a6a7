"""Reads C, C++ and HIP sources, with the project's own headers that they include."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from rocmports.text import read_text

VENDORED = re.compile(
    r"(?i)(?:^|/)(?:(?:third|3rd)[-_]?party|extern(?:als?)?|vendor|_?deps|tpls?)/"
)
WORKS_ON_GPU = re.compile(
    r'__global__|<<<|hip\w*LaunchKernel|include\s*[<"](?:(?:hip|roc(?!k|m))\w+[/.]|thrust/)'
)
"""Kernels, or a library that has some."""
USES_HIP = re.compile(f"hip/hip_runtime|{WORKS_ON_GPU.pattern}")
_SUFFIXES = {".hip", ".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"}
_LARGEST = 4 * 2**20
"""A larger source is generated data."""
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(include|if\w*|elif|else|endif|define)\b(.*)")
_FOR_AMD = re.compile(r"__HIP(CC|_PLATFORM_(AMD|HCC))?__|(\w+_)?(HIP|ROCM)")
_FOR_NVIDIA = re.compile(r"__(CUDACC|NVCC|HIP_PLATFORM_(NVIDIA|NVCC))__")


@cache
def text_of(path: Path) -> str:
    """Return a file's text, or nothing if it is absent or very large."""
    return read_text(path) if path.is_file() and path.stat().st_size < _LARGEST else ""


def is_passed_over(folder: Path) -> bool:
    """Tell whether a folder holds nothing of the project's own."""
    made = ("CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG")
    is_made = any(os.path.lexists(folder / name) for name in made)
    return is_made or folder.name.startswith(".") or bool(VENDORED.match(f"{folder.name}/"))


def below(folder: Path) -> Iterator[Path]:
    """Yield the project's own sources in a folder and its subfolders."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_passed_over(Path(parent, name)))
        yield from (Path(parent, n) for n in sorted(names) if Path(n).suffix in _SUFFIXES)


def _holds(directive: str, condition: str) -> bool | None:
    """Tell whether a condition holds in a build for AMD's GPUs, or None if that does not say."""
    names = re.findall(r"\b(?!defined\b)[A-Za-z_]\w*", re.sub(r"/[/*].*", "", condition))
    for_amd = any(map(_FOR_AMD.fullmatch, names))
    if len(names) == 1 and (for_amd or _FOR_NVIDIA.fullmatch(names[0])):
        return for_amd != (directive == "ifndef" or "!" in condition)
    return True if for_amd and not re.search("[!&<>=]", condition) else None


@cache
def includes(path: Path) -> dict[str, bool]:
    """Return what a file includes, and for each whether it surely does so in a build for HIP."""
    found: dict[str, bool] = {}
    blocks: list[list[bool | None]] = []  # For each open #if, whether each branch so far holds.
    guard = ""
    for directive, rest in _DIRECTIVE.findall(text_of(path)):
        if directive.startswith("if"):
            blocks.append([_holds(directive, rest)])
        elif directive == "define" and guard and rest.split()[:1] == [guard]:
            blocks[-1] = [True]
        elif directive in ("elif", "else") and blocks:
            otherwise = all(branch is False for branch in blocks[-1]) or None
            holds = otherwise if directive == "else" else _holds(directive, rest)
            blocks[-1].append(True not in blocks[-1] and holds)
        elif directive == "endif":
            del blocks[-1:]
        elif directive == "include" and (name := re.match(r'\s*[<"]([^>"]+)', rest)):
            found[name[1]] = found.get(name[1], False) or all(block[-1] for block in blocks)
        guard = "".join(rest.split()[:1]) if directive == "ifndef" else ""
    return found


@cache
def _find(name: str, folders: tuple[Path, ...]) -> Path | None:
    paths = (os.path.normpath(folder / name) for folder in folders)
    return next(map(Path, filter(os.path.isfile, paths)), None)


@cache
def _headers(path: Path, folders: tuple[Path, ...]) -> dict[str, Path | None]:
    return {name: _find(name, (path.parent,)) or _find(name, folders) for name in includes(path)}


def included_from(path: Path, folders: tuple[Path, ...]) -> list[Path]:
    """Return the headers in `folders` that a file itself includes."""
    return list(filter(None, (_find(name, folders) for name in includes(path))))


def _follow(
    sources: Iterable[Path], folders: tuple[Path, ...], *, only_sure: bool
) -> tuple[list[Path], list[str]]:
    found, outside = list(sources), dict[str, None]()
    seen = set(found)
    for path in found:
        is_sure = includes(path)
        for name, header in _headers(path, folders).items():
            if header in seen or (only_sure and not is_sure[name]):
                continue
            if header:
                seen.add(header)
                found.append(header)
            else:
                outside[name] = None
    return found, list(outside)


def with_headers(sources: Iterable[Path], folders: tuple[Path, ...] = ()) -> list[Path]:
    """Return the sources, and all that they may include from beside them or from `folders`."""
    return _follow(sources, folders, only_sure=False)[0]


def outside_headers(sources: Iterable[Path], folders: tuple[Path, ...] = ()) -> list[str]:
    """Return the headers that a build for HIP surely needs, and that the project does not hold."""
    return _follow(sources, folders, only_sure=True)[1]


def mention(pattern: re.Pattern[str], paths: Iterable[Path]) -> bool:
    return any(_mentions(pattern, path) for path in paths)


@cache
def _mentions(pattern: re.Pattern[str], path: Path) -> bool:
    return bool(pattern.search(text_of(path)))
