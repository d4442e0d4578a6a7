"""Configures and builds a CMake project for the job's ROCm and GPU targets."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, Arg, Copy, Step, join, parts, walk
from rocmports.recipes.builds import CMAKE_LAUNCHERS, TARGET_OPTIONS, Build, with_done_file
from rocmports.recipes.cmake_folder import afresh, second_look
from rocmports.recipes.cmake_note import FILE_LIST
from rocmports.system import files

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


def _rocm_options(job: Job) -> dict[str, Arg]:
    targets = ";".join(job.targets)
    compilers = _WINDOWS_COMPILERS if job.rocm.on_windows else {}
    return {
        **{option: job.rocm.windows_compiler(name) for option, name in compilers.items()},
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": job.rocm.path,
        **dict.fromkeys(TARGET_OPTIONS, targets),
        "CMAKE_SUPPRESS_REGENERATION": "ON",  # Any change of the source is configured afresh.
    }


def _inputs(job: Job, needs: Iterable[Step], words: Iterable[Arg]) -> list[Path]:
    """Return the folders and files that a build reads: the source's copy, and what it is given."""
    copies = {step.path for step in walk(needs) if isinstance(step, Copy)}
    given = {part for word in words for part in parts(word) if isinstance(part, Path)}
    others = {path for path in given if not any(map(path.is_relative_to, copies))}
    of_ccache = {part for word in job.ccache.values() for part in parts(word)}
    return sorted((copies | others) - of_ccache - {job.workspace})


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
    """Configure with Ninja, and build `target`.

    `outputs` are what the build must make, as paths from the build folder. `options` become -D
    arguments, over those for a release build with the job's ROCm, targets and compiler cache.
    The project is the job's source unless `source` names a folder, which `needs` must make.
    `name` tells a port's several builds apart, and `gib_each` is the memory for one compiler.
    hipcc compiles the C++ of a project that does not enable CMake's HIP language, unless
    `hipcc_as_cxx` decides. On Windows it is clang's, as AMD's own projects have it.
    """
    source = source or job.source().path
    needs = [job.source().step] if needs is None else list(needs)
    inputs = _inputs(job, needs, [source, *(options or {}).values(), *(env or {}).values()])
    named_compiler = "CMAKE_CXX_COMPILER" in (options or {})
    options, env = {**_rocm_options(job), **(options or {})}, dict(env or {})
    if hipcc_as_cxx is None and not job.rocm.on_windows:
        hipcc_as_cxx = job.tree is not None and not _uses_hip_language(job.tree)
    if hipcc_as_cxx and not named_compiler:
        options["CMAKE_CXX_COMPILER"] = job.rocm.hipcc
    if "hipcc" in str(join(options.get("CMAKE_CXX_COMPILER", ""))):
        env.setdefault("HCC_AMDGPU_TARGET", ",".join(job.targets))  # If the project names none.
    # Each set of options and each target has a folder of its own, so that none undoes another.
    place = str(source).removeprefix(str(job.workspace))
    given = (*options.items(), *env.items())
    named = [(key, str(join(text)).replace(str(job.workspace), "")) for key, text in given]
    folder = job.workspace / f"build-{files.digest(place, named, target)}"
    env = {**job.ccache, **env}
    launchers = dict.fromkeys(CMAKE_LAUNCHERS if job.has_ccache else (), "ccache")
    options = {**launchers, **options}
    configure = job.command(
        f"configure {name}".strip(),
        *("cmake", "-S", source, "-B", folder, "-G", "Ninja"),
        *(join(f"-D{key}=", text) for key, text in options.items()),
        needs=needs,
        env=env,
        outputs=[folder],
        incremental=True,
        workspace=job.workspace,
        timeout=timeout,
    )
    uses_ccache = options.get("CMAKE_HIP_COMPILER_LAUNCHER") == "ccache"
    around = partial(
        afresh,
        *(folder, inputs, target, job.settings.cache),
        uses_ccache=uses_ccache,
        in_image=job.image is not None,
    )
    configure = replace(configure, transient_edits=True, around=around)
    for_external_projects = {name: options[name] for name in launchers}
    build = job.command(
        f"build {name}".strip(),
        *("cmake", "--build", folder, "--target", target, "--parallel", str(job.jobs(gib_each))),
        needs=[configure],
        env={**for_external_projects, **env},
        outputs=[folder / output for output in outputs],
        incremental=True,
        workspace=job.workspace,
        heavy=True,
        timeout=timeout,
    )
    again = partial(second_look, folder)
    build = replace(build, transient_edits=True, file_list=folder / FILE_LIST, again=again)
    if not outputs:
        build = with_done_file(build, folder.with_name(f"{folder.name}.done"))
    return Build(folder, job.rocm.building(build, folder), source)
