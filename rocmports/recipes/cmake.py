"""Configures and builds a CMake project for the job's ROCm and GPU targets."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rocmports.plan.job import Job
from rocmports.plan.steps import (
    HOUR,
    Arg,
    BuildFolder,
    Copy,
    Step,
    builds_among,
    join,
    products_of,
    walk,
)
from rocmports.recipes.builds import TARGET_OPTIONS, Build, build_step, cmake_launchers, folder_for

_FIND_HIP = Path(__file__).with_name("find_hip_ccache.cmake")
_BUILD_TYPE = Path(__file__).with_name("build_type.cmake")
_GENERATED = ("Makefile", "build.ninja")
_WINDOWS_COMPILERS = {
    "CMAKE_C_COMPILER": "clang",
    "CMAKE_CXX_COMPILER": "clang++",
    "CMAKE_HIP_COMPILER": "clang++",
}
"""CMake would choose Microsoft's compiler there, and it mixes that with no other."""
_ENABLES_HIP = re.compile(
    r"(?im)^[^#\n]*\b(?:enable_language|project)\s*\((?:[^)]*\s)?(?-i:HIP)[\s)]"
)


def _uses_hip_language(tree: Path) -> bool:
    """Tell whether a project has CMake compile HIP as a language, and not as C++."""
    for parent, folders, names in os.walk(tree):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and not Path(parent, name, "CMakeCache.txt").exists()
        ]
        for name in names:
            if name == "CMakeLists.txt" or name.endswith(".cmake"):
                with suppress(OSError):
                    if _ENABLES_HIP.search(Path(parent, name).read_text(errors="replace")):
                        return True
    return False


def rocm_options(job: Job) -> dict[str, Arg]:
    targets = ";".join(job.targets)
    compilers = _WINDOWS_COMPILERS if job.rocm.on_windows else {}
    # Under the old policy, only a build type's flags name Windows' runtime library.
    runtime = {"CMAKE_POLICY_DEFAULT_CMP0091": "NEW"} if job.rocm.on_windows else {}
    return {
        **{option: job.rocm.windows_compiler(name) for option, name in compilers.items()},
        **runtime,
        "CMAKE_PREFIX_PATH": job.rocm.path,
        **dict.fromkeys(TARGET_OPTIONS, targets),
    }


def _tree_of(source: Path, needs: Sequence[Step]) -> Path | None:
    """Return the folder that holds `source`, if one of `needs` makes it."""
    made = [copy for build in builds_among(needs) for copy in build.copies]
    made += [path for step in walk(needs) for path in products_of(step)]
    return next(filter(source.is_relative_to, made), None)


def _generator(job: Job, chosen: Mapping[str, Arg]) -> list[Arg]:
    """CMake's own choice is the one that projects are tested with. Windows' ignores clang."""
    lacks_make = job.rocm.on_windows or not (job.image or shutil.which("make"))
    return ["-G", "Ninja"] if lacks_make and "CMAKE_GENERATOR" not in chosen else []


def cmake_build(
    job: Job,
    *,
    outputs: Sequence[str | Path] = (),
    options: Mapping[str, Arg] | None = None,
    source: Path | None = None,
    needs: Iterable[Step] | None = None,
    target: str = "all",
    name: str = "",
    env: Mapping[str, Arg] | None = None,
    hipcc_as_cxx: bool | None = None,
    gib_each: float = 2.0,
    timeout: float = 6 * HOUR,
) -> Build:
    """Configure in an empty folder, with a copy of the source, and build `target`.

    `outputs` are what the build must make, as paths from the build folder. `options` become -D
    arguments, and override the defaults for ROCm, the targets and ccache. With no CMAKE_BUILD_TYPE
    from them or the project, the build is optimised and keeps its assertions. The project is the
    job's source unless `source` names a folder, which `needs` must make. `name` tells a port's
    several builds apart, and `gib_each` is the memory for one compiler. By default, hipcc is the
    C++ compiler if the project does not enable CMake's HIP language; `hipcc_as_cxx` overrides that.
    On Windows, ROCm's clang compiles the C++.
    """
    source = source or job.source().path
    needs = [job.source().step] if needs is None else list(needs)
    named_compiler = "CMAKE_CXX_COMPILER" in (options or {})
    options, env = {**rocm_options(job), **(options or {})}, dict(env or {})
    if hipcc_as_cxx is None and not job.rocm.on_windows:
        patches = next((need.patches for need in needs if isinstance(need, Copy)), ())
        tree = job.tree_with(patches) if patches else job.tree
        hipcc_as_cxx = tree is not None and not _uses_hip_language(tree)
    if hipcc_as_cxx and not named_compiler:
        options["CMAKE_CXX_COMPILER"] = job.rocm.hipcc
    if "hipcc" in str(join(options.get("CMAKE_CXX_COMPILER", ""))):
        # For a project that names no target.
        env = job.defaults({"HCC_AMDGPU_TARGET": ",".join(job.targets)}) | env
    if options.get("CMAKE_GENERATOR") == "Ninja Multi-Config" and "CMAKE_BUILD_TYPE" in options:
        options.setdefault("CMAKE_DEFAULT_BUILD_TYPE", options["CMAKE_BUILD_TYPE"])
    top = folder_for(job, "build", source, [*options.items()], [*env.items()], target)
    folder, own = top / "build", BuildFolder(top, source=_tree_of(source, needs))
    launchers = {key: options.get(key, word) for key, word in cmake_launchers(job).items()}
    defined = (join(f"-D{key}=", text) for key, text in {**launchers, **options}.items())
    generator = _generator(job, options | env)
    configure = ["cmake", "-S", source, "-B", folder, *generator, *defined, "-C", _BUILD_TYPE]
    commands: list[Sequence[Arg]] = [[own.in_its_source(word) for word in configure]]
    if launchers:
        commands.append(["cmake", "-P", _FIND_HIP])
    if job.settings.incremental and any((folder / name).exists() for name in _GENERATED):
        commands = []  # The build tool runs CMake again if it must.
    env = job.defaults(job.ccache | launchers) | env  # An ExternalProject finds launchers there.
    step = build_step(
        job,
        name,
        replace(own, commands=commands),
        ["cmake", "--build", folder, "--target", target, "--parallel", str(job.jobs(gib_each))],
        cwd=folder,
        needs=needs,
        env={key: own.in_its_source(word) for key, word in env.items()},
        outputs=[folder / output for output in outputs],
        timeout=timeout,
    )
    checks = [(tool, "--version") for tool in (("cmake", "ninja") if generator else ("cmake",))]
    return Build(folder, replace(step, tool_checks=checks), own.in_its_source(source))
