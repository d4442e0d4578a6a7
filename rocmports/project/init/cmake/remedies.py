"""What to change after a configure, so that the next one gets further, or the build can work."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rocmports.project.init import packages, sources
from rocmports.project.init.cmake import programs, questions, switches
from rocmports.project.init.cmake.configuring import Attempt, Choices
from rocmports.project.init.cmake.trace import Search
from rocmports.project.init.draft import HIPCC

COMPILER = "CMAKE_CXX_COMPILER"
_REQUIRED = r"[ \t]*find_package\w*\s*\(\s*([\w-]+)[^)]*\bREQUIRED\b[^)]*\).*\n*"


def improved(attempt: Attempt) -> Choices:
    """Return the attempt's choices with all that it showed. No option gets a second value."""
    old = attempt.choices
    new = old.with_options({n: v for n, v in _options(attempt) if n not in old.options})
    new = replace(new.with_packages(*filter(None, _packages(attempt))), gfx=_gfx(attempt))
    if attempt.model or new != old:
        return new
    if re.search(r"HIP_PATH|/opt/rocm/hip\b", attempt.error) and "HIP_PATH" not in old.env:
        return replace(old, env={"HIP_PATH": "{rocm}"})  # It had its own folder before ROCm 6.
    # A project may test its switch before it gives it a default.
    if defaults := [n for n in switches.that_are_on("HIP", attempt.trace) if n not in old.options]:
        return old.with_options(dict.fromkeys(defaults, "ON"))
    if _may_want_hipcc(attempt) and re.search("(?i)hipcc|clang|compiler", attempt.error):
        return old.with_options({COMPILER: HIPCC})
    return replace(old, network=old.network or attempt.trace.downloads)


def _options(attempt: Attempt) -> Iterator[tuple[str, str]]:
    trace, model = attempt.trace, attempt.model
    if "CMAKE_POLICY_VERSION_MINIMUM" in attempt.error:  # CMake 4 refuses older projects.
        yield "CMAKE_POLICY_VERSION_MINIMUM", "3.5"
    if re.search('(?i)Unknown CMake command "hip_add_', attempt.error):
        yield "CMAKE_MODULE_PATH", "/opt/rocm/lib/cmake/hip"  # FindHIP, which defines it.
    if re.search("(?i)cuda|nvcc", attempt.error) and not switches.for_hip(trace):
        yield from ((name, "OFF") for name in switches.that_are_on("CUDA", trace))
    if name := switches.for_each_gpu(trace)[0]:
        yield name, "ON"
    for name in [*switches.with_fixed_targets(trace), questions.unset_option(attempt)]:
        if switches.names_targets(name):
            yield name, switches.targets_for(name)
        elif re.fullmatch(r"(\w+_)?(ROCM|HIP)_(PATH|ROOT|ROOT_DIR|HOME|PREFIX)", name):
            yield name, "{rocm}"
    if model and _may_want_hipcc(attempt):
        as_cxx = any(t.has_hip_flags and "HIP" not in t.languages for t in model.targets.values())
        if as_cxx or ("HIP" not in trace.languages and programs.has_kernels(model)):
            yield COMPILER, HIPCC


def _may_want_hipcc(attempt: Attempt) -> bool:
    """Tell whether CMake took a C++ compiler that cannot compile HIP, and no option names one."""
    chosen = attempt.trace.cache.get(COMPILER)
    is_hips = chosen and re.search("hipcc|clang", chosen.value)
    return bool(chosen) and not is_hips and COMPILER not in attempt.choices.options


def _gfx(attempt: Attempt) -> str:
    """Return a target that the project has a switch for, if it has none for the usual one."""
    known = switches.for_each_gpu(attempt.trace)[1]
    usable = [gfx for gfx in known if gfx in (attempt.release.targets or known)]
    if attempt.choices.gfx or attempt.gfx in known or not usable:
        return attempt.choices.gfx
    return next((gfx for gfx in ("gfx942", "gfx90a") if gfx in usable), usable[-1])


def missing(attempt: Attempt) -> list[Search]:
    return [each for each in attempt.trace.searches if not attempt.trace.has_found(each.package)]


def _packages(attempt: Attempt) -> Iterator[str]:
    release, trace, errors = attempt.release, attempt.trace, " ".join(attempt.errors)
    named = set(re.findall(r"[\w-]+", errors.lower()))
    for search in missing(attempt):
        name = search.package.lower()
        is_vital = name in named or (
            "REQUIRED" in search.arguments and search is trace.searches[-1]
        )
        if (errors and is_vital) or search.then_downloads or name in packages.FOR_TESTS:
            for each in (
                search.package,
                *search.in_one_loop,
                *_required_beside(search.package, attempt),
            ):
                yield "" if trace.has_found(each) else packages.for_cmake_package(each, release)
            yield from _parts_of_boost(search)
    for variable, names in trace.wanted_files.items():
        if variable.lower() in named and (entry := trace.cache.get(variable)) and entry.is_missing:
            yield from packages.for_files(names, release)
    if "gmock" in named:
        yield packages.FOR_TESTS["gmock"]
    if "CMAKE_Fortran_COMPILER" in errors:
        yield "gfortran"
    for target in attempt.model.targets.values() if attempt.model else ():
        headers = sources.outside_headers(target.sources, target.include_folders)
        linked = re.findall(r"(?<!\S)-l(\w+)", target.flags)
        # One of ROCm's own libraries generates some of its headers.
        own = {name.lower() for name in trace.projects}
        yield from (p for p in packages.for_files([*headers, *linked], release) if p not in own)


def _required_beside(package: str, attempt: Attempt) -> list[str]:
    """Return what the lines around one that requires `package` require. Each would stop CMake."""
    runs = (found[0] for found in re.finditer(f"(?im)(?:^{_REQUIRED})+", attempt.trace.text))
    lists = [names for run in runs if package in (names := re.findall(f"(?i){_REQUIRED}", run))]
    return lists[0] if len(lists) == 1 else []


def _parts_of_boost(search: Search) -> Iterator[str]:
    for word in search.arguments if search.package == "Boost" else ():
        if re.fullmatch("[a-z_]+", word) and word not in ("headers", "boost", "system"):
            part = "test" if word == "unit_test_framework" else word.replace("_", "-")
            yield f"libboost-{part}-dev"
