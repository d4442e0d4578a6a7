"""The audit's checks of libraries and their kernel data, and what packing asks of the audit."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from rocmports.binary import matching
from rocmports.bundle.audit import builds, gpu_code, machines, release
from rocmports.bundle.audit.findings import (
    DATA,
    FILES,
    GLIBC,
    LIBRARIES,
    ONE_ROCM,
    SEARCH_PATHS,
    Finding,
    has,
    some,
)
from rocmports.bundle.contents import policy, tensile
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Gathered
from rocmports.bundle.contents.requirements import dotted, floor
from rocmports.errors import Infra
from rocmports.rocm import installed
from rocmports.system.root import Root

_RELEASE_IN_NAME = re.compile(r"\.so\.[0-9]+\.[0-9]+\.([5-9]|1[0-9])([01][0-9])(0[0-9])$")
_ABI_IN_NAME = re.compile(r".*\.so\.[0-9]+(?=$|\.)|amdhip64(?:_[0-9]+)?\.dll$")
_INSTALLATION = re.compile(r".*/(?:rocm|core)-[0-9][0-9.]*(?=/)|/opt/rocm(?=/)|/usr(?=/lib)")


def kernel_data(
    binaries: Sequence[Binary], gpus: Sequence[str], *, alone: bool = False
) -> Iterator[Finding]:
    """Each library that reads kernels from files must have them. One audited `alone` may not."""
    for item in binaries:
        if not (kind := policy.KERNEL_DATA.get(item.stem)):
            continue
        needed = bool(kind.index) and not gpu_code.is_optional(item, binaries)
        if not item.data:
            message = f"{item} has no kernel files: {item.data_places[0]} is not beside it."
            yield Finding(DATA, message, needed and not alone)
            continue
        for gfx in gpus:
            if not any(matching.serves(target, gfx) for target in item.data.targets):
                lack = f"{item} has no kernel files for {gfx} in {item.data.relative}"
                yield Finding(DATA, f"{lack}; {has(item.data.targets)}.", needed, gfx, item)


def kernel_files(
    root: Root, binaries: Iterable[Binary], gpus: Sequence[str], dropped: Collection[str] = ()
) -> Iterator[Finding]:
    """Each file of kernel data must be what its name says, and none that an index names absent."""
    for item in binaries:
        if not item.data or not policy.KERNEL_DATA[item.stem].index:
            continue
        for gfx in gpus or item.data.targets:
            found = tensile.faults(root, item.data, gfx, dropped)
            subject = f"the kernel files of {item} for {gfx}"
            if found.absent:
                yield Finding(DATA, f"{subject} lacks {some(found.absent)}.", gfx=gfx)
            if found.damaged:
                yield Finding(DATA, f"{subject} is damaged: {some(found.damaged)}.", gfx=gfx)


def missing(libraries: Mapping[str, Sequence[Binary]], remedy: str = "") -> Iterator[Finding]:
    for name, users in libraries.items():
        yield Finding(
            LIBRARIES, f"{name} is missing; it is needed by {some(users)}. {remedy}".strip()
        )


def from_outside(libraries: Collection[str]) -> Iterator[Finding]:
    if libraries:
        message = f"these must come from outside: {', '.join(sorted(libraries))}."
        yield Finding(LIBRARIES, message, fails=False)


def from_the_driver(name: str, users: Sequence[Binary]) -> Finding:
    return Finding(
        LIBRARIES,
        f"{name} is needed by {some(users)}, and is not beside the program. Windows would "
        "silently load the driver's copy, which may be of another ROCm. Copy it from ROCm's bin/.",
    )


def one_rocm(binaries: Iterable[Binary]) -> Iterator[Finding]:
    """ROCm's libraries must agree in their ABI versions, releases and installations."""
    clues: dict[str, dict[str, str]] = {}
    whole_versions: dict[str, dict[str, str]] = {}
    for item in binaries:
        for name in (item.elf.soname, *item.elf.needed):
            stem, original = policy.stem(name), policy.without_hash(name)
            if stem in policy.ROCM and (abi := _ABI_IN_NAME.match(original)):
                clue = str(item) if name == item.elf.soname else f"needed by {item}"
                clues.setdefault(stem, {}).setdefault(abi[0], clue)
                if abi[0] != original:  # auditwheel names a library by its whole version.
                    whole_versions.setdefault(stem, {}).setdefault(original, clue)
        if item.stem in policy.ROCM:
            if match := _RELEASE_IN_NAME.search(item.path.name):
                release = "ROCm " + ".".join(str(int(part)) for part in match.groups())
                clues.setdefault("release", {}).setdefault(release, str(item))
            if match := _INSTALLATION.match(str(item.path)):
                clues.setdefault("folder", {}).setdefault(match[0], item.path.name)
    clues |= {stem: found for stem, found in whole_versions.items() if len(clues[stem]) == 1}
    for found in clues.values():
        if len(found) > 1:
            listed = " and ".join(f"{version} ({clue})" for version, clue in found.items())
            yield Finding(ONE_ROCM, f"ROCm versions are mixed: {listed}. Build against one ROCm.")


def search_paths(binaries: Iterable[Binary], fails: bool) -> Iterator[Finding]:
    """An RPATH or RUNPATH that does not move with its file may load someone else's libraries."""
    users: dict[str, dict[Binary, None]] = {}
    for item in binaries:
        for path in item.elf.search:
            for folder in path.outside:
                kind = "absolute" if folder.startswith("/") else "relative"
                users.setdefault(f"{kind} {path.kind} {folder}", {})[item] = None
    if users:
        first, *others = users
        places = f"{first} and {len(others)} more lead" if others else f"{first} leads"
        items = list({item: None for items in users.values() for item in items})
        yield Finding(SEARCH_PATHS, f"the {places} outside, in {some(items)}.", fails)


def glibc(binaries: Iterable[Binary], oldest: tuple[int, ...], tag: str = "") -> Iterator[Finding]:
    """Nothing may need a glibc newer than `oldest`, which a wheel's `tag` may have promised."""
    if oldest and (late := [item for item in binaries if floor([item]) > oldest]):
        late.sort(key=lambda item: floor([item]), reverse=True)
        need = f"glibc {dotted(floor(late))} is needed by {some(late)}"
        if tag:
            need += f", but the wheel is tagged {tag}"
        yield Finding(GLIBC, f"{need}. For {dotted(oldest)}, build on an older distribution.")


def before_packing(found: Gathered, gpus: Sequence[str]) -> list[Finding]:
    """Return what would keep a bundle of these files from running on `gpus`.

    Raise `Unsupported` if that is only what their ROCm release lacks.
    """
    findings = [*of_gathered(found, gpus)]
    release.excuse(found, findings)
    return findings


def of_gathered(found: Gathered, gpus: Sequence[str]) -> Iterator[Finding]:
    """Check files together with all that they load. Each of `gpus` may state its modes."""
    remedy = "Install it, or name its folder with --env LD_LIBRARY_PATH=FOLDER."
    if found.system == "windows":
        folder = found.root.show(PurePosixPath(found.prefix, "bin"))
        remedy = (
            f"Neither the build folder nor {folder} has it. "
            "Name a Windows ROCm that does, or its folder with --env PATH=FOLDER."
        )
        for name, _ in found.contents.env:
            message = f"a Windows bundle has no launcher, so its users must set {name}."
            yield Finding(FILES, message, fails=False)
    for name, users in found.closure.missing.items():
        yield from missing({name: users}, found.remedy(name) or remedy)
    for name in found.contents.optional:
        if name not in found.libraries:
            message = f"{name} is not installed, so whatever opens it will fail."
            yield Finding(LIBRARIES, f"{message} {found.remedy(name)}".strip(), fails=False)
    yield from one_rocm(found.binaries)
    with suppress(Infra):  # A ROCm from wheels states no version.
        yield from release.runtime(found.binaries, installed.version_in(found.root, found.prefix))
    if ("HSA_XNACK", "1") in found.contents.env:
        gpus = [*map(matching.with_xnack, gpus)]
    processors = [*dict.fromkeys(map(matching.processor, gpus))]
    yield from gpu_code.coverage(found.binaries, gpus)
    yield from gpu_code.stand_ins(found.binaries)
    yield from kernel_data(found.binaries, processors)
    yield from kernel_files(found.root, found.binaries, processors)
    yield from machines.check(found.binaries)
    yield from builds.native_flags(builds.cmake_folders(found.root, found.own))
