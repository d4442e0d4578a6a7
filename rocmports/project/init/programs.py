"""Guesses from a CMake project's sources which programs use the GPU, and how."""

import re
from collections.abc import Iterator, Sequence

from rocmports.project.init.cmake_project import CMakeProject, Target
from rocmports.text import read_text

_USES_HIP = re.compile(r"hip/hip_runtime|__global__|hipblas|rocblas")
_SIGN_OF_HIP = re.compile(r"(?i)hip|\broc|cuda|gpu|__global__|<<<|dlopen")
ABORTS = re.compile(r"(?<!static_)\bassert\s*\(|\babort\s*\(|\bthrow\b")
_LAUNCH = re.compile(r"<<<|hipLaunch\w*Kernel")
_FUNCTION = re.compile(
    r"\b(?!(?:if|for|while|switch|catch)\b)(\w+)\s*\([^;{}]{0,500}\)[\s\w]{0,40}\{"
)


def to_bundle(project: CMakeProject) -> list[Target]:
    """Return the programs to ship, with one that uses the GPU first, or none if none does."""
    every = [target for target in project.targets.values() if target.is_program]
    on_gpu = [target for target in every if _mentions(project, target, _USES_HIP)]
    on_gpu.sort(key=lambda target: not _launches_a_kernel(project, target))
    installed = [target for target in every if target.installed]
    not_tests = [t for t in every if not re.search("test|check", f"{t.folder}/{t.name}", re.I)]
    for group in (installed, not_tests, on_gpu[:1]):
        if any(target in on_gpu for target in group):
            return sorted(group, key=[*on_gpu, *every].index)
    return []


def may_abort(project: CMakeProject, target: Target) -> bool:
    return _mentions(project, target, ABORTS)


def tests_may_use_the_gpu(project: CMakeProject) -> bool:
    """Tell whether they do, unless each runs a program that has no sign of HIP."""
    if project.tested is None:
        return True
    plain = (t for t in project.targets.values() if not _mentions(project, t, _SIGN_OF_HIP))
    return not project.tested <= {target.path for target in plain}


def gpu_arguments(program: Target) -> list[str] | None:
    """Return the arguments of the test that seems likeliest to give a program GPU work, if any."""
    texts = {name: " ".join([name, *words]).lower() for name, words in program.tests.items()}
    likely = [name for name in texts if not re.search("cpu|host|help|version|usage", texts[name])]
    likely.sort(key=lambda name: not re.search("gpu|hip|device|rocm|kernel", texts[name]))
    return program.tests[likely[0]] if likely else None


def _libraries(project: CMakeProject, target: Target) -> list[Target]:
    found = [target]
    for each in found:
        needed = (project.targets.get(key) for key in each.dependencies)
        found += [other for other in needed if other and other not in found]
    return found[1:]


def _sources(targets: Sequence[Target]) -> Iterator[str]:
    return (read_text(path) for target in targets for path in target.sources if path.is_file())


def _mentions(project: CMakeProject, target: Target, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.search, _sources([target, *_libraries(project, target)])))


def _launches_a_kernel(project: CMakeProject, program: Target) -> bool:
    """Tell whether a program launches a kernel, or calls a library's function that does."""
    launchers = set()
    for text in _sources(_libraries(project, program)):
        for launch in _LAUNCH.finditer(text):
            functions = _FUNCTION.findall(text, max(0, launch.start() - 5000), launch.start())
            launchers.update(functions[-1:])
    return any(
        _LAUNCH.search(text) or launchers.intersection(re.findall(r"\w+", text))
        for text in _sources([program])
    )
