"""The audit's checks. Each reads binaries and yields findings; none needs a GPU."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from rocmports.binary import matching
from rocmports.bundle.contents import policy, tensile
from rocmports.bundle.contents.binary import Binary, code_objects
from rocmports.bundle.contents.gather import Gathered
from rocmports.bundle.contents.requirements import dotted, floor
from rocmports.system.root import Root

CODE, DATA, LIBRARIES, ONE_ROCM = "gpu-code", "kernel-data", "libraries", "one-rocm"
SEARCH_PATHS, LINKS, FILES, GLIBC = "search-paths", "links", "files", "glibc"
EVERY = (CODE, DATA, LIBRARIES, ONE_ROCM, SEARCH_PATHS, LINKS, FILES, GLIBC)
_RELEASE_IN_NAME = re.compile(r"\.so\.[0-9]+\.[0-9]+\.([5-9]|1[0-9])([01][0-9])(0[0-9])$")
_ABI_IN_NAME = re.compile(r".*\.so\.[0-9]+(?=$|\.)|amdhip64(?:_[0-9]+)?\.dll$")
_INSTALLATION = re.compile(r".*/(?:rocm|core)-[0-9][0-9.]*(?=/)|/opt/rocm(?=/)|/usr(?=/lib)")


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    fails: bool = True
    gfx: str = ""
    """The one target that it concerns, if it does not concern all."""

    def __str__(self) -> str:
        return f"{'error' if self.fails else 'warning'}: {self.message}"


NO_CODE = Finding(CODE, "there is no GPU code at all. Was it built with ROCm enabled?")


def code(binaries: Sequence[Binary], gpus: Iterable[str]) -> Iterator[Finding]:
    """Each binary that has GPU code must have some for each GPU."""
    holders = [item for item in binaries if item.has_code and not item.is_code_object]
    loose = [item for item in binaries if item.is_code_object and item.targets]
    loose_targets = [target for item in loose for target in item.targets]
    for item in binaries:
        if item.elf.hides_gpu_code and item.stem not in policy.RUNTIMES:
            message = f"the GPU code of {item} cannot be checked, since it has no section table."
            yield Finding(CODE, f"{message} Strip it with a tool that keeps one.", fails=False)
    for gfx in gpus:
        for item in holders:
            if finding := _coverage(item, gfx, _optional(item, binaries)):
                yield finding
        if loose and not any(matching.serves(target, gfx) for target in loose_targets):
            message = f"{some(loose)} has no code for {gfx}; {_has(loose_targets)}."
            yield Finding(CODE, message, not holders, gfx)


def stand_ins(binaries: Iterable[Binary]) -> Iterator[Finding]:
    """Tell of the libraries that --keep-used has trimmed, where no manifest does."""
    for item in (item for item in binaries if item.stand_ins):
        count = f"{item.stand_ins} of the {len(item.units)} code objects"
        yield Finding(CODE, f"--keep-used has dropped {count} of {item}.", fails=False)


def any_code(binaries: Iterable[Binary]) -> Iterator[Finding]:
    if not any(item.has_code for item in binaries):
        yield NO_CODE


def kernel_data(
    binaries: Sequence[Binary], gpus: Sequence[str], *, alone: bool = False
) -> Iterator[Finding]:
    """Each library that reads kernels from files must have them. One audited `alone` may not."""
    for item in binaries:
        if not (kind := policy.KERNEL_DATA.get(item.stem)):
            continue
        needed = bool(kind.index) and not _optional(item, binaries)
        if not item.data:
            message = f"{item} has no kernel data: {item.data_places[0]} is not beside it."
            yield Finding(DATA, message, needed and not alone)
            continue
        for gfx in gpus:
            if not any(matching.serves(target, gfx) for target in item.data.targets):
                lack = f"{item} has no kernel data for {gfx} in {item.data.relative}"
                yield Finding(DATA, f"{lack}; {_has(item.data.targets)}.", needed, gfx)


def kernel_files(
    root: Root, binaries: Iterable[Binary], gpus: Sequence[str], dropped: Collection[str] = ()
) -> Iterator[Finding]:
    """Each file of kernel data must be what its name says, and none that an index names absent."""
    for item in binaries:
        if not item.data or not policy.KERNEL_DATA[item.stem].index:
            continue
        for gfx in gpus or item.data.targets:
            found = tensile.faults(root, item.data, gfx, dropped)
            subject = f"the kernel data of {item} for {gfx}"
            if found.absent:
                yield Finding(DATA, f"{subject} lacks {some(found.absent)}.", gfx=gfx)
            if found.damaged:
                yield Finding(DATA, f"{subject} is damaged: {some(found.damaged)}.", gfx=gfx)


def kernels(
    root: Root, binaries: Sequence[Binary], gpus: Iterable[str], patterns: Sequence[str]
) -> Iterator[Finding]:
    """Each pattern must match the name of a kernel in the code for each GPU."""
    for gfx in gpus if patterns else ():
        todo = {pattern: re.compile(pattern) for pattern in patterns}
        for data in (data for item in binaries for data in code_objects(root, item, gfx)):
            names = kernel_names(data)
            todo = {
                text: regex for text, regex in todo.items() if not any(map(regex.search, names))
            }
            if not todo:
                break
        for pattern in todo:
            yield Finding(f"kernel {pattern}", f"no kernel for {gfx} matches {pattern!r}.", gfx=gfx)


def kernel_names(code_object: bytes) -> set[str]:
    """Every kernel has a descriptor, whose symbol is its name and `.kd`. SPIR-V has only names."""
    if b".kd\0" not in code_object:
        return {name.decode() for name in re.findall(rb"[\w.$]{2,}", code_object)}
    names, end = set(), 0
    while (end := code_object.find(b".kd\0", end + 1)) > 0:
        names.add(code_object[code_object.rfind(b"\0", 0, end) + 1 : end].decode("latin-1"))
    return names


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


def some(items: Sequence[object]) -> str:
    first = ", ".join(map(str, items[:3]))
    return f"{first} and {len(items) - 3} more" if len(items) > 3 else first


def before_packing(found: Gathered, gpus: Sequence[str]) -> Iterator[Finding]:
    """Yield what would keep a bundle of these files from running on `gpus`."""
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
    yield from missing(found.closure.missing, remedy)
    for name in found.contents.optional:
        if name not in found.libraries:
            message = f"{name} is not installed, so whatever opens it will fail."
            yield Finding(LIBRARIES, message, fails=False)
    yield from one_rocm(found.binaries)
    yield from code(found.binaries, gpus)
    yield from stand_ins(found.binaries)
    yield from kernel_data(found.binaries, gpus)
    yield from kernel_files(found.root, found.binaries, gpus)


def _coverage(item: Binary, gfx: str, optional: bool) -> Finding | None:
    usable = [target for target in item.targets if matching.serves(target, gfx)]
    covered = sum(not set(usable).isdisjoint(unit) for unit in item.units)
    if not usable:
        kind = "code" if item.packs is None else "kpack archive"
        message = f"{item} has no {kind} for {gfx}; {_has(item.targets)}."
        return Finding(CODE, message, not optional, gfx)
    if covered < len(item.units):
        remark = f"has code for {gfx} in only {covered} of its {len(item.units)} translation units"
    elif usable == [matching.SPIRV]:
        remark = f"has only SPIR-V for {gfx}, which is compiled when it runs"
    elif not matching.every_mode(usable):
        remark = f"runs on {gfx} only as {' or '.join(usable)}"
    else:
        return None
    return Finding(CODE, f"{item} {remark}.", fails=False)


def _optional(item: Binary, binaries: Iterable[Binary]) -> bool:
    if item.stem not in policy.OPTIONAL_FOR:
        return False
    users = {user.stem for user in binaries if item.stem in map(policy.stem, user.elf.needed)}
    return users == {policy.OPTIONAL_FOR[item.stem]}


def _has(targets: Iterable[str]) -> str:
    return "it has " + (", ".join(matching.ordered(targets)) or "none")
