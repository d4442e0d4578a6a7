"""Caffe2's image, and the steps from a checkout to its libraries and test programs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.api import (
    DOCKER,
    HOUR,
    Arg,
    Build,
    Failed,
    GtestPrograms,
    Image,
    Job,
    Runtime,
    Step,
    Unsupported,
    Verdict,
    cmake_build,
    command_build,
    join,
    versions,
)

from . import layout, wheel
from .flags import CMAKE, COMPILER, PYTHON
from .layout import DATA, Layout

DISTRIBUTION = Path(__file__).with_name("distribution.cmake")
_CXX = {"gcc": "g++", "clang": "clang++"}
_CMAKE_FOLDERS = ("lib*/cmake", "lib/*-linux-gnu/cmake", "share/cmake")
WHY_EMPTY = "the program holds no test: CMake ignores .hip sources unless the tree enables HIP"
# Ninja lists a program's objects after the rule's name, and its libraries after a bar.
_LINK = re.compile(r"^build bin/([^\s:/]+)[^:\n]*: \w+_EXECUTABLE_LINKER\S*([^|\n]*)", re.M)


def image(job: Job) -> Image | None:
    packages = job.release.collect(DATA["packages"])
    if compiler := job.settings[COMPILER]:
        family, end = compiler
        packages += [f"g++{end}"] if family == "gcc" else [f"clang{end}", f"libomp{end}-dev"]
    version = job.settings[PYTHON]
    if job.suite == "torch-py" or job.settings.prebuilt:
        version = wheel.find(job).python
    if version:
        args = {"PYTHON": version, "REQUIREMENTS": " ".join(DATA["python"])}
        dockerfile = DOCKER / "caffe2.Dockerfile"
        return job.layer([*packages, "python3-venv"], dockerfile, args, maths=True)
    packages += (f"python3-{name}" for name in DATA["python"].values())
    return job.layer(packages, maths=True)


def layout_of(job: Job) -> Layout:
    return layout.inspect(job.tree) if job.tree else layout.assumed(job.ref)


def why_no_caffe2(job: Job) -> str:
    """Return why this cell's build has no Caffe2, or nothing if it has."""
    if versions.at_least(job.release.version, DATA["first_rocm_without_caffe2"]):
        return (
            f"Caffe2 was removed after PyTorch {DATA['last_with_caffe2']}, which does not build "
            f"on ROCm {DATA['first_rocm_without_caffe2']} or later; use an earlier ROCm release"
        )
    if not layout_of(job).caffe2:
        return (
            "this checkout has no Caffe2, which was removed after PyTorch "
            f"{DATA['last_with_caffe2']}; pass --ref release/2.3 or earlier"
        )
    return ""


def check(prefix: Arg, packages: Sequence[str], source: Path, runtime: Runtime) -> None:
    """Name all that is missing at once. Without HIP, CMake would build for the CPU alone."""
    root, top = runtime.root(), PurePosixPath(runtime.inside(prefix))
    hip = ("bin/hipcc", "include/hip/hip_runtime.h")
    if missing := [name for name in hip if not root.glob(top, name)]:
        raise Failed(f"HIP is missing: {top} has no {missing[0]}. Install its development files.")
    found = {
        place.name.lower() for folder in _CMAKE_FOLDERS for place in root.glob(top, f"{folder}/*")
    }
    if missing := [name for name in dict.fromkeys(packages) if name.lower() not in found]:
        raise Failed(
            f"the checkout needs the development packages of {', '.join(missing)}, which the "
            f"ROCm in {top} lacks. Add them to the release's packages, or use another release."
        )
    if (source / ".gitmodules").exists() and not any(source.glob("third_party/*/CMakeLists.txt")):
        raise Failed("the submodules are missing. Run `git submodule update --init --recursive`.")


def variables(job: Job) -> dict[str, Arg]:
    """Return the variables of the build, which its test programs get too."""
    env: dict[str, Arg] = {
        **job.ccache,
        **dict.fromkeys(("LANG", "LC_ALL"), "C.UTF-8"),
        "PYTORCH_ROCM_ARCH": ";".join(job.targets),
        "HCC_AMDGPU_TARGET": ",".join(job.targets),
    }
    if job.has_ccache:  # hipcc reads this from ROCm 7.13 on, however CMake calls it.
        env["HIP_CLANG_LAUNCHER"] = "ccache"
    if folder := job.release.choose(DATA["system_libraries"]):
        top = join(job.rocm.path, f"/{folder}")
        env["PKG_CONFIG_PATH"] = join(top, "/lib/pkgconfig")
        env["CXXFLAGS"] = join("-I", top, "/include")
        env["LDFLAGS"] = join("-L", top, "/lib")
    return job.defaults(env)


def _options(job: Job, found: Layout) -> dict[str, Arg]:
    options: dict[str, Arg] = {"CMAKE_GENERATOR": "Ninja", **DATA["cmake"]["all"]}
    options |= {} if found.caffe2 else DATA["cmake"]["successor"]
    if not found.caffe2 and versions.at_least(found.version or "2.9", "2.9"):
        options |= DATA["cmake"]["2.9"]
    options |= {} if why_no_caffe2(job) else DATA["cmake"]["caffe2"]
    options |= {} if found.successor else DATA["cmake"]["2018"]
    if job.release.distribution:
        options["CMAKE_PROJECT_INCLUDE"] = DISTRIBUTION
    if version := job.settings[PYTHON]:  # Each Python gets a build folder of its own.
        options["ROCMPORTS_PYTHON"] = version
    if compiler := job.settings[COMPILER]:
        family, end = compiler
        options |= {"CMAKE_C_COMPILER": family + end, "CMAKE_CXX_COMPILER": _CXX[family] + end}
    return options | {"PYTORCH_ROCM_ARCH": ";".join(job.targets)} | dict(job.settings[CMAKE])


def _prepared(job: Job) -> tuple[Path, Step]:
    """Return the tree that CMake builds, and the last of the steps that check and hipify it."""
    found, source = layout_of(job), job.source()
    if not found.successor and (reason := why_no_caffe2(job)):
        raise Unsupported(reason)
    checker = partial(check, job.rocm.path, found.packages, source.path)
    checked = job.call("check packages", checker, needs=[source.step])
    if not found.hipify:
        return source.path, checked
    converted = command_build(job, [["python3", "-B", found.hipify]], needs=[checked])
    return converted.folder, replace(converted.step, name=f"{job.label}/hipify")


def _build(job: Job, target: str, name: str, output: str, *needs: Step) -> Build:
    tree, prepared = _prepared(job)
    return cmake_build(
        job,
        source=tree,
        needs=[prepared, *needs],
        options=_options(job, layout_of(job)),
        target=target,
        name=name,
        outputs=[output],
        env=variables(job),
        hipcc_as_cxx=False,
        gib_each=DATA["gib_per_job"],
        timeout=12 * HOUR,
    )


def build_c10(job: Job) -> Build:
    """Build c10_hip and its tests, which takes minutes."""
    return _build(job, "c10/hip/all", "c10_hip", "c10/hip")


def build(job: Job) -> Build:
    """Build everything, which takes hours. It starts only once c10_hip has been built."""
    first = [build_c10(job).step] if layout_of(job).successor else []
    built = _build(job, "all", "", "bin", *first)
    return replace(built, step=replace(built.step, disk_gib=DATA["disk_gib"]))


def linked_programs(ninja: str) -> dict[str, bool]:
    """Return whether each program of a build.ninja has an object file."""
    return {name: bool(objects.strip()) for name, objects in _LINK.findall(ninja)}


def find_empty(job: Job, configured: Build, programs: GtestPrograms) -> Step:
    """Return the step that names a suite's empty programs, and fails if it has no others.

    On Linux, PyTorch passes its .hip tests to add_executable without enabling CMake's HIP language.
    CMake ignores such a file, which leaves gtest's main function: it runs nothing and exits 0.
    """
    function = partial(_find_empty, configured.folder / "build.ninja", programs)
    return job.call(f"find empty programs of {job.suite}", function, needs=[configured.step])


def _find_empty(ninja: Path, programs: GtestPrograms, runtime: Runtime) -> Verdict:
    linked = linked_programs(ninja.read_text(errors="replace") if ninja.exists() else "")
    chosen = sorted(filter(programs.covers, linked))
    if not (empty := [name for name in chosen if not linked[name]]):
        return Verdict()
    summary = f"{len(empty)} of {len(chosen)}, whose sources CMake ignores: {', '.join(empty)}"
    if empty == chosen:
        raise Failed(
            f"every program is empty ({summary}). Use a ref that enables CMake's HIP language."
        )
    runtime.say(f"empty programs: {summary}")
    return Verdict(notes={"empty programs": summary})
