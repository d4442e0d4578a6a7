"""The checks of a folder's Windows programs and DLLs: would they load, and with whose ROCm?"""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from rocmports.bundle.audit import checks
from rocmports.bundle.audit.findings import FILES, LIBRARIES, LINKS, Finding, some
from rocmports.bundle.contents import binary, closure, policy
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.manifest import Manifest
from rocmports.system.root import Root


def programs(
    described: Manifest, folder: PurePosixPath, binaries: Sequence[Binary]
) -> Iterator[Finding]:
    """Yield the manifest's programs and plugins that `folder` lacks."""
    held = {item.elf.soname for item in binaries if item.path.parent == folder}
    for kind, names in (("program", described.programs), ("plugin", described.plugins)):
        for name in names:
            if name.lower() not in held:
                message = f"the manifest names the {kind} {name}, which bin/ lacks."
                yield Finding(FILES, message)


def libraries(root: Root, binaries: Sequence[Binary], closed: bool) -> Iterator[Finding]:
    """Yield the DLLs that the loader would not find. If `closed`, none may come from outside."""
    by_path = {item.path: item for item in binaries if item.is_for_windows}
    starts = [item for item in by_path.values() if not item.elf.is_library]
    homes = list(dict.fromkeys(item.path.parent for item in starts))

    def closure_of(item: Binary) -> closure.Closure:
        # A program looks beside itself. A plugin in a folder apart may be any program's.
        folders = [*(() if item.path.parent in homes else homes), item.path.parent]
        return closure.resolve_dlls(
            root, [item], folders, lambda path: by_path.get(root.real(path))
        )

    missing = closure.missing_for(dict.fromkeys([*starts, *by_path.values()]), closure_of)
    yield from _doubtful_runtimes(root, list(by_path.values()), homes)
    held = {item.elf.soname: item for item in by_path.values()}
    # With no program, whatever loads the DLLs may have loaded a ROCm first, as Python's wheels do.
    must_hold_runtime = closed or bool(starts)
    brings_rocm = any(item.stem in policy.ROCM for item in held.values())
    absent = {}
    for name, users in missing.items():
        is_forgotten = must_hold_runtime or (brings_rocm and name not in held)
        if policy.stem(name) in policy.OF_THE_DRIVER and is_forgotten:
            yield checks.from_the_driver(name, users)
        elif name in held:
            message = f"{held[name]} is not beside the program, so {some(users)}"
            remedy = "does not load. Move it there" if closed else "finds it only through PATH"
            yield Finding(LIBRARIES, f"{message} {remedy}.", closed)
        else:
            absent[name] = users
    yield from checks.missing(absent) if closed else checks.from_outside(absent)


def _doubtful_runtimes(
    root: Root, binaries: Sequence[Binary], homes: Sequence[PurePosixPath]
) -> Iterator[Finding]:
    """Yield the runtimes that are there, and may still give way to the driver's files."""
    for item in (item for item in binaries if item.stem == "libamdhip64"):
        if homes and item.path.parent not in homes:
            message = (
                f"{item} is beside no program. Unless the program adds that folder to its search, "
                "Windows silently loads the driver's copy."
            )
            yield Finding(LIBRARIES, message, fails=False)
        beside = (other for other in binaries if other.path.parent == item.path.parent)
        held = [other.elf.soname for other in beside if other.stem == "libamd_comgr"]
        named = closure.dlls_named_in(binary.constants(root, item), "amd_comgr") if held else []
        if named and not {*named} & {*held}:
            message = (
                f"{item} names {named[0]}, and has only {some(held)} beside it. Windows "
                "may silently load the driver's copy. Take comgr from the same ROCm's bin/."
            )
            yield Finding(LIBRARIES, message, fails=False)


def zip_members(root: Root, paths: Sequence[PurePosixPath]) -> Iterator[Finding]:
    """Yield the members of a zip that Windows would not unpack as they are."""
    spellings: dict[str, str] = {}
    for path in paths:
        name = root.show(path)
        if (other := spellings.setdefault(name.lower(), name)) != name:
            message = f"{other} and {name} are one name on Windows. Leave one out."
            yield Finding(FILES, message)
        if path.suffix.lower() in policy.PE_ENDINGS and root.host(path).is_symlink():
            message = f"{name} is a link, which Windows unpacks as text. Store the file itself."
            yield Finding(LINKS, message)
