"""What files ask of a machine, in libraries and disk space, and what a wheel's name promises."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import TypedDict

from rocmports import text
from rocmports.binary.x86 import Level
from rocmports.bundle.contents import policy
from rocmports.bundle.contents.binary import Binary

_OLD_TAGS = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
# auditwheel puts a hash after the name of each library that it grafts.
_RUNTIME = re.compile(r"lib(?:amdhip64|hiprtc)(?:-[0-9a-f]+)?\.so\.([0-9]{1,3})(?:\.[0-9.]+)?")
_RUNTIME_DLL = re.compile(r"amdhip64_([0-9]{1,3})\.dll")
_SHOWN = 5
_VARIANT = re.compile(
    r"(?i)[-_./]*(?:glibc-hwcaps/)?(?<![a-z0-9])(?:avx[0-9a-z]*|s?sse[0-9_]*|x86[-_]64[-_]v[234]|x64"
    r"|baseline|generic|default|def|scalar|noavx|sandybridge|haswell|skylakex?|icelake|zen[0-9])"
    r"(?:[-_](?:spr|vnni|bf16))*(?![a-z0-9])"
)
"""What tells a library's builds for several processors apart, of which its user loads one."""
_SINCE = {
    Level.SSE4: "x86-64-v2",
    Level.AVX: "Sandy Bridge or Bulldozer, and later",
    Level.AVX2: "x86-64-v3: Haswell or Zen, and later",
    Level.AVX512: "x86-64-v4: Xeons since Skylake, or Zen 4 and later",
}


def floor(binaries: Iterable[Binary], library: str = "GLIBC") -> tuple[int, ...]:
    """Return the newest symbol version of GLIBC or GLIBCXX that any of them asks for."""
    versions = {name for item in binaries for name in item.elf.versions}
    versions |= {"GLIBC_2.36"} if "GLIBC_ABI_DT_RELR" in versions else set()
    found = (re.fullmatch(library + r"_([0-9]{1,9}(?:\.[0-9]{1,9})*)", name) for name in versions)
    return max((tuple(map(int, match[1].split("."))) for match in found if match), default=())


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))


def processor(binaries: Sequence[Binary]) -> str:
    """Return the newest instruction set that they need: SSE4, AVX, AVX2, AVX-512, or nothing."""
    level = max(levels(binaries).values(), default=Level.BASELINE)
    return str(level) if level else ""


def levels(binaries: Sequence[Binary]) -> dict[Binary, Level]:
    """Return what each needs. Of builds for several processors, the most modest is enough."""
    places = {item: _VARIANT.sub("", str(item.path)) for item in binaries}
    builds: dict[str, list[Binary]] = {}
    for item, place in places.items():
        builds.setdefault(place, []).append(item)
    linked = {name for x in binaries if len(builds[places[x]]) == 1 for name in x.elf.needed}
    found = {}
    for item, place in places.items():
        names = {other.elf.soname for other in builds[place]}
        is_bound = item.elf.soname in linked and len(names) > 1
        found[item] = min(x.processor.level for x in ([item] if is_bound else builds[place]))
    return found


def described(level: Level) -> str:
    return f"a CPU with {level!s} ({_SINCE[level]})"


def rocm_major(binaries: Sequence[Binary]) -> int | None:
    """Return the major version of the HIP runtime that they need and do not hold themselves."""
    return max(filter(None, map(hip_major, _lacked(binaries))), default=None)


def hip_major(name: str) -> int | None:
    """Return the major version in the name of a HIP runtime, or None for any other name."""
    match = _RUNTIME.fullmatch(name) or _RUNTIME_DLL.fullmatch(name)
    return int(match[1]) if match else None


def redistributable(binaries: Sequence[Binary]) -> list[str]:
    """Return the DLLs of the Visual C++ redistributable that they need and do not hold."""
    return sorted(filter(policy.REDISTRIBUTABLE.fullmatch, _lacked(binaries)))


def _lacked(binaries: Sequence[Binary]) -> set[str]:
    needed = {name for item in binaries for name in item.elf.needed}
    return needed - {item.elf.soname for item in binaries}


def sentence(binaries: Sequence[Binary]) -> str:
    """Return what the machine must have, or nothing if they ask for nothing."""
    needs = list(_runtimes(binaries))
    if names := redistributable(binaries):
        needs.append(f"the Visual C++ redistributable ({', '.join(names)})")
    if major := rocm_major(binaries):
        needs.append(f"ROCm {major}")
    if level := max(levels(binaries).values(), default=Level.BASELINE):
        needs.append(described(level))
    listed = " and ".join(filter(None, [", ".join(needs[:-1]), *needs[-1:]]))
    return f"Needs {listed}." if needs else ""


def symbol_versions(binaries: Sequence[Binary]) -> dict[str, str]:
    """Return the oldest glibc and libstdc++ that will do for them."""
    return {"glibc": dotted(floor(binaries)), "libstdc++": dotted(floor(binaries, "GLIBCXX"))}


def to_link(libraries: Sequence[Binary]) -> str:
    """Return what a user's own program needs, where the bundle's programs need less."""
    needs = " and ".join(_runtimes(libraries))
    return needs and f"A program that links its libraries needs {needs}."


def _runtimes(binaries: Sequence[Binary]) -> Iterator[str]:
    if glibc := floor(binaries):
        yield f"glibc {dotted(glibc)} or later"
    if glibcxx := floor(binaries, "GLIBCXX"):
        yield f"a libstdc++ with GLIBCXX_{dotted(glibcxx)}"


def wheel_tags(name: str) -> dict[str, tuple[int, ...]]:
    """Return the glibc that each manylinux tag in a wheel's file name promises to run on."""
    found: dict[str, tuple[int, ...]] = {}
    platforms = name.removesuffix(".whl").rpartition("-")[2] if name.endswith(".whl") else ""
    for platform in platforms.split("."):
        if tag := re.match(r"manylinux_([0-9]{1,3})_([0-9]{1,3})(?=_)", platform):
            found[tag[0]] = int(tag[1]), int(tag[2])
        elif (old := platform.partition("_")[0]) in _OLD_TAGS:
            found[old] = _OLD_TAGS[old]
    return found


class Part(TypedDict):
    name: str
    bytes: int


def size_breakdown(
    files: Mapping[PurePosixPath, int], folders: Collection[PurePosixPath]
) -> list[Part]:
    """Return the largest of `files`, and then all others together. Each of `folders` is one."""
    totals: Counter[str] = Counter()
    for path, size in files.items():
        folder = next((parent for parent in path.parents if parent in folders), None)
        totals[f"{folder}/" if folder else str(path)] += size
    ranked = [part for part in totals.most_common(_SHOWN) if part[1] >= totals.total() / 100]
    if rest := totals.total() - sum(size for _, size in ranked):
        ranked.append(("the rest", rest))
    return [{"name": name, "bytes": size} for name, size in ranked]


def size_lines(parts: list[Part], packed: int = 0) -> Iterator[str]:
    total = sum(part["bytes"] for part in parts)
    if total:
        archive = f"It is {text.size(packed)}. " if packed else ""
        yield f"{archive}Unpacked, it takes {text.size(total)}:"
        for part in parts:
            yield f"{text.size(part['bytes']):>10} {part['bytes'] / total:4.0%}  {part['name']}"
