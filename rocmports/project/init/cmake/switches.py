"""Finds the options that may turn on HIP, choose the GPU, or turn on the tests."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from rocmports.project.init.cmake.trace import Trace
from rocmports.project.init.sources import VENDORED
from rocmports.recipes.builds import TARGET_OPTIONS

_FILLERS = {"USE", "ENABLE", "ENABLED", "WITH", "BUILD", "SUPPORT", "BACKEND"}
_AGAINST = {"NO", "DISABLE", "SKIP", "WITHOUT", "CUDA", "NVIDIA", "INSTALL", "DOWNLOAD", "FETCH"}
_AGAINST |= {"DEBUG", "VERBOSE", "SYSTEM", "STATIC"}
_FOR_HIP = ("HIP", "ROCM", "AMDGPU", "AMD", "HIPBLAS", "GPU")
"""The best sign first. The first two are sure ones."""
_FOR_TESTS = {"TEST", "TESTS", "TESTING", "UNITTEST", "UNITTESTS"}
_ONE_GPU = re.compile(r"(\w*?)(gfx|GFX)([0-9]{1,2}[0-9a-fA-F]{2})")
_NAMES_TARGETS = re.compile(r"(?i)\w*(?:AMD|HIP|ROCM|GPU|OFFLOAD|GFX)\w*(ARCH|TARGET)\w*|\w*GFX")


@dataclass(frozen=True)
class Switch:
    name: str
    value: str = "ON"
    is_sure: bool = False
    """Whether its name leaves no doubt about its purpose."""


def _words(name: str) -> list[str]:
    return re.findall("[A-Z0-9]+", name.upper())


def _purpose(name: str, trace: Trace) -> set[str]:
    """Return what is left of an option's name without its prefix and words such as ENABLE."""
    words = _words(name)
    for own in map(_words, trace.projects):
        if words[: len(own)] == own and words != own:
            return {*words[len(own) :]} - _FILLERS
    first, *rest = words or [""]
    is_prefix = first not in {*_FOR_HIP, *_FOR_TESTS, *_AGAINST} and (
        bool(_FILLERS.intersection(rest[:1]))
        or any(first in project.upper() for project in trace.projects)
        or sum(other.upper().startswith(f"{first}_") for other in trace.declared) > 1
    )
    return {*(rest if is_prefix else words)} - _FILLERS


def _switches(trace: Trace) -> dict[str, bool]:
    """Tell of each switch whether it is on. A project may test one that it never sets."""
    is_set = {*re.findall(r"(?i)\bset\s*\(\s*(\w+)", trace.text), *trace.values, *trace.cache}
    unset = (name for name in trace.tested if name not in is_set and _FILLERS & {*name.split("_")})
    return dict.fromkeys(unset, False) | {
        name: entry.is_on
        for name, entry in trace.cache.items()
        if entry.type in ("BOOL", "UNINITIALIZED")
    }


def values_of(name: str, trace: Trace) -> list[str]:
    """Return the values that an option is known to take."""
    if listed := trace.cache.get(f"{name}-STRINGS"):
        return [value for value in listed.value.split(";") if value]
    variable = rf"""(?<!\w)"?(?:\$\{{)?{re.escape(name)}\}}?"?"""
    for pattern in (rf"{variable}\s+IN_LIST\s+(\w+)", rf"FIND\s+(\w+)\s+{variable}\s"):
        for other in re.findall(pattern, trace.text):
            if trace.values.get(other):
                return list(dict.fromkeys(trace.values[other]))
    return list(dict.fromkeys(re.findall(rf'{variable}\s+STREQUAL\s+"?([\w.+-]+)', trace.text)))


def means_hip(value: str) -> bool:
    return value.upper() in _FOR_HIP[:4]


def for_hip(trace: Trace) -> list[Switch]:
    """Return the likeliest first, or none if the project's switch is on already."""
    found: list[tuple[int, Switch]] = []
    for name, is_on in _switches(trace).items():
        purpose = _purpose(name, trace)
        if not purpose <= {*_FOR_HIP} and name.upper().endswith("_HIP"):
            if not is_on and not purpose & {*_AGAINST, *_FOR_TESTS}:
                found.append((len(_FOR_HIP), Switch(name)))
        elif purpose and purpose <= {*_FOR_HIP}:
            rank = min(map(_FOR_HIP.index, purpose))
            if is_on and rank == 0:
                return []
            is_sure = rank < 2 and name in trace.declared and not _is_vendored(name, trace)
            found += [] if is_on else [(rank, Switch(name, is_sure=is_sure))]
    for name, entry in trace.cache.items():
        if entry.type == "STRING" and name in trace.declared:
            if entry.value.upper() == "HIP":
                return []
            is_sure = f"{name}-STRINGS" in trace.cache and not _is_vendored(name, trace)
            others = [] if means_hip(entry.value) else values_of(name, trace)
            for value in filter(means_hip, others):
                rank = _FOR_HIP.index(value.upper())
                found.append((rank, Switch(name, value, is_sure and rank < 2)))
    found.sort(key=lambda each: (not each[1].is_sure, each[0], len(each[1].name)))
    return [switch for _, switch in found]


def that_are_on(purpose: str, trace: Trace) -> list[str]:
    """Return the project's switches for CUDA or for HIP that are on."""
    on = (name for name, is_on in _switches(trace).items() if is_on and name in trace.declared)
    return [name for name in on if _purpose(name, trace) == {purpose}]


def for_tests(trace: Trace) -> list[Switch]:
    """Return those of the project itself, and not of one that it holds."""
    top, *held = (name.upper() for name in trace.projects or [""])
    names = [
        name
        for name, is_on in _switches(trace).items()
        if not is_on and not _is_vendored(name, trace)
        if (purpose := _purpose(name, trace) - {"UNIT", "CLIENTS"}) and purpose <= _FOR_TESTS
        if (prefix := name.upper().partition("_")[0]) in top or prefix not in held
    ]
    return [Switch(name) for name in sorted(names, key=lambda name: name not in trace.declared)]


def _is_vendored(name: str, trace: Trace) -> bool:
    return bool(VENDORED.search(trace.declared.get(name, "")))


def for_each_gpu(trace: Trace) -> tuple[str, list[str]]:
    """Return one name, with a placeholder, for switches that each choose a GPU, and the GPUs."""
    off = {name: not is_on for name, is_on in _switches(trace).items()}
    wanted = (name for name in off if _AGAINST.isdisjoint(_words(name)))
    every = list(filter(None, map(_ONE_GPU.fullmatch, wanted)))
    names = [f"{match[1]}{{{match[2]}}}" for match in every]
    if len(every) < 2 or not all(off[match[0]] for match in every):
        return "", []
    [(name, _)] = Counter(names).most_common(1)
    return name, [f"gfx{m[3].lower()}" for m, own in zip(every, names, strict=True) if own == name]


def with_fixed_targets(trace: Trace) -> Iterator[str]:
    """Yield the options whose default names GPUs, so that ours would not be heeded."""
    for name in trace.declared:
        value = trace.cache[name].value if name in trace.cache else ""
        is_fixed = re.match("gfx[0-9]+", value) and re.search(
            rf'{re.escape(name)}\s+"?gfx', trace.text
        )
        if is_fixed and names_targets(name) and name not in TARGET_OPTIONS:
            yield name


def names_targets(name: str) -> bool:
    is_a_list_to_choose_from = re.search("DEFAULT|SUPPORTED|KNOWN|ALL_", name.upper())
    return bool(_NAMES_TARGETS.fullmatch(name)) and not is_a_list_to_choose_from


def targets_for(name: str) -> str:
    """Return the placeholder for an option that names one GPU, or by its plural several."""
    return "{targets}" if name.upper().endswith("S") else "{gfx}"
