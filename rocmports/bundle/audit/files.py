"""The audit's checks that each file of a folder is what its name and the manifest promise."""

import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from rocmports.binary import elf
from rocmports.bundle.audit.findings import FILES, Finding, some
from rocmports.bundle.contents import policy
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.manifest import Manifest
from rocmports.system.operating import native
from rocmports.system.root import Root
from rocmports.text import MIB

_LINKER_SCRIPT = re.compile(rb"\b(?:INPUT|GROUP) *\(")


def impostors(root: Root, loaded: Mapping[PurePosixPath, Binary | None]) -> Iterator[Finding]:
    """Yield the files that are named as libraries or code objects, and are something else."""
    flattened, others = [], []
    is_for_linux = any(item and item.elf.machine == elf.X86_64 for item in loaded.values())
    for path in (path for path, item in loaded.items() if not item and root.host(path).is_file()):
        is_dll = path.suffix.lower() in policy.PE_ENDINGS and not is_for_linux
        is_library = is_dll or policy.LIBRARY.fullmatch(path.name)
        if not is_library and path.suffix not in (".co", ".hsaco"):
            continue
        with root.host(path).open("rb") as file:
            start = file.read(4096)
        is_path = re.fullmatch(rb"[\w./+-]{1,255}", start)
        if is_path and os.path.lexists(root.host(root.real(path.parent / start.decode()))):
            flattened.append(root.show(path))
        elif path.suffix == ".co" and start:
            continue  # Other kinds of file have this ending too.
        elif not start.startswith(b"\x7fELF\x01") and not _LINKER_SCRIPT.search(start):
            others.append(root.show(path))
    if flattened:
        message = f"these links have become text files, and do not load: {some(flattened)}"
        yield Finding(FILES, f"{message}. Pack and unpack with tools that keep links.")
    if others:
        message = f"these files are named like libraries or GPU code, but are not: {some(others)}"
        yield Finding(FILES, f"{message}. Fetch or build them again.")


def misnamed(
    root: Root, paths: Sequence[PurePosixPath], loaded: Mapping[PurePosixPath, Binary | None]
) -> Iterator[Finding]:
    """Yield the files and links that are named as one of ROCm's libraries, and hold another."""
    for path in paths:
        if not policy.LIBRARY.fullmatch(path.name) or policy.stem(path.name) not in policy.ROCM:
            continue
        item = loaded.get(root.real(path))
        if item and item.elf.soname and policy.stem(item.elf.soname) != policy.stem(path.name):
            message = f"{root.show(path)} is really {item.elf.soname}. Fetch or build it again."
            yield Finding(FILES, message)


def programs(
    root: Root,
    home: PurePosixPath,
    described: Manifest,
    loaded: Mapping[PurePosixPath, Binary | None],
) -> Iterator[Finding]:
    """Yield the manifest's programs that would not start, and its plugins that are gone."""
    for name in described.programs:
        program = loaded.get(root.real(home / "libexec" / name))
        launcher = root.open(home / "bin" / name)
        if not program or not launcher.is_file() or not launcher.stat().st_size:
            message = f"the manifest names the program {name}, which bin/ or libexec/ lacks."
            yield Finding(FILES, message)
        elif _has_windows_line_ends(launcher):
            message = f"the launcher bin/{name} has Windows' line ends, and does not start"
            yield Finding(FILES, f"{message}. Copy it with tools that leave text alone.")
        elif native.NAME == "windows":
            continue  # Its files have no modes.
        elif not launcher.stat().st_mode & root.host(program.path).stat().st_mode & stat.S_IXUSR:
            message = f"the program {name} is not executable in bin/ or libexec/"
            yield Finding(FILES, f"{message}. Pack and unpack with tools that keep modes.")
    folder = home / ("libexec" if described.programs else "lib")
    for name in described.plugins:
        if not loaded.get(root.real(folder / name)):
            message = f"the manifest names the plugin {name}, which {folder.name}/ lacks."
            yield Finding(FILES, message)


def turn_xnack_on(root: Root, home: PurePosixPath, described: Manifest) -> bool:
    """Tell whether the launchers of a bundle's programs set HSA_XNACK=1."""
    launchers = (root.open(home / "bin" / name) for name in described.programs)
    small = (path for path in launchers if path.is_file() and path.stat().st_size < MIB)
    return any(b"export HSA_XNACK=1\n" in path.read_bytes() for path in small)


def _has_windows_line_ends(script: Path) -> bool:
    with script.open("rb") as file:
        return file.readline(256).endswith(b"\r\n")
