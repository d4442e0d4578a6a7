"""Guesses from a CMake project's sources which of its programs and tests use the GPU."""

import re
from functools import cache
from pathlib import Path

from rocmports.project.init import sources
from rocmports.project.init.cmake.model import Model, Target, Test
from rocmports.project.init.sources import USES_HIP, WORKS_ON_GPU
from rocmports.project.init.workloads import Workload

_SIGN_OF_HIP = re.compile(r"(?i:(?<![a-z])(?:hip|roc(?!k))|cuda|gpu)|Hip|__global__|<<<|dlopen")
_LAUNCH = re.compile(r"<<<|hipLaunch\w*Kernel")
_FUNCTION = re.compile(
    r"\b(?!(?:if|for|while|switch|catch)\b)(\w+)\s*\([^;{}]{0,500}\)[\s\w]{0,40}\{"
)


@cache
def files_of(target: Target) -> list[Path]:
    return sources.with_headers(target.sources, target.include_folders)


def _mentions(model: Model, target: Target, pattern: re.Pattern[str]) -> bool:
    return any(sources.mention(pattern, files_of(each)) for each in model.with_libraries(target))


def uses_hip(model: Model) -> bool:
    every = model.targets.values()
    return model.compiles_hip or any(sources.mention(USES_HIP, files_of(each)) for each in every)


def has_kernels(model: Model) -> bool:
    """Tell whether C++ sources include HIP's runtime whatever the options, and define kernels."""
    return any(
        "hip/hip_runtime.h" in sources.outside_headers(each.sources, each.include_folders)
        and sources.mention(WORKS_ON_GPU, files_of(each))
        for each in model.targets.values()
    )


def workload_of(program: Target) -> Workload:
    return Workload(program.name, files_of(program))


def is_a_test(program: Target) -> bool:
    return bool(re.search("(?i)test|check", f"{program.folder}/{program.name}"))


def on_gpu(model: Model) -> list[Target]:
    """Return the programs that give the GPU work, and first those that launch a kernel."""
    found = [program for program in model.programs if _mentions(model, program, WORKS_ON_GPU)]
    return sorted(found, key=lambda program: not launches_a_kernel(model, program))


def to_bundle(model: Model, part: Path | None = None) -> list[Target]:
    """Return the programs to ship, and first those that use the GPU, or none if none does.

    With `part`, only those count that have a source in that folder.
    """
    every = [p for p in model.programs if not part or any(part in s.parents for s in p.sources)]
    using = [program for program in on_gpu(model) if program in every]
    products = [program for program in every if not is_a_test(program)]
    installed = [program for program in products if program.installed]
    for group in (installed, products, [] if model.tests or model.lacked_inputs else using[:1]):
        if any(program in using for program in group):
            return sorted(group, key=[*using, *every].index)
    return []


def untested(model: Model) -> list[Target]:
    """Return the GPU programs that no test runs, as far as the tests' commands are known."""
    words = {word.removesuffix(".exe") for test in model.tests for word in test.command}
    some_are_unknown = not all(test.command for test in model.tests)
    unnamed = (program for program in on_gpu(model) if program.path not in words)
    return [program for program in unnamed if not (some_are_unknown and is_a_test(program))]


def may_use_the_gpu(model: Model, test: Test) -> bool:
    if program := program_of(model, test):
        return _mentions(model, program, _SIGN_OF_HIP)
    named = [each for each in model.programs if any(each.path in word for word in test.command)]
    if named:
        return any(_mentions(model, program, _SIGN_OF_HIP) for program in named)
    scripts = (word for word in test.command if not word.startswith("/"))
    return uses_hip(model) or any(map(_SIGN_OF_HIP.search, scripts))


def may_need_no_gpu(model: Model, test: Test) -> bool:
    """It may, unless it runs a program of HIP's with no argument that could choose the CPU."""
    program = program_of(model, test)
    return not (program and len(test.command) == 1 and sources.mention(USES_HIP, files_of(program)))


def program_of(model: Model, test: Test) -> Target | None:
    return next((each for each in model.targets.values() if each.path == test.program), None)


def gpu_test(model: Model, program: Target) -> Test | None:
    """Return the test that seems likeliest to give a program GPU work, if any."""

    def says(pattern: str, test: Test) -> bool:
        words = (word for word in (test.name, *test.command[1:]) if "/" not in word)
        return bool(re.search(pattern, " ".join(words).replace(program.name, "").lower()))

    own = (test for test in model.tests if test.program == program.path and test.stands_alone)
    likely = [test for test in own if not says("cpu|host|help|version|usage|no.gpu", test)]
    likely.sort(key=lambda test: any("/" in word for word in test.command[1:]))
    likely.sort(key=lambda test: not says("gpu|hip|device|rocm|kernel", test))
    return next(iter(likely), None)


def launches_a_kernel(model: Model, program: Target) -> bool:
    """Tell whether a program launches a kernel, or calls a library's function that does."""
    if sources.mention(_LAUNCH, files_of(program)):
        return True
    libraries = model.with_libraries(program)[1:]
    launchers = {name for each in libraries for path in each.sources for name in _launchers(path)}
    texts = map(sources.text_of, program.sources)
    return any(launchers.intersection(re.findall(r"\w+", text)) for text in texts)


@cache
def _launchers(path: Path) -> list[str]:
    text = sources.text_of(path)
    starts = (launch.start() for launch in _LAUNCH.finditer(text))
    return [name for at in starts for name in _FUNCTION.findall(text, max(0, at - 5000), at)[-1:]]
