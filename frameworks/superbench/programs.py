"""The steps that make the benchmark programs, and the places where they are then found."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from rocmports.api import Arg, Command, Job, Step, Unsupported, cmake_build, digest, join, versions

from .checkout import DATA, MICRO, inspect
from .flags import RCCL_TESTS

STREAM = Path(__file__).with_name("stream.hip")


def environment(job: Job) -> dict[str, Arg]:
    """Return the variables for a build. With no GPU to ask, each tool would pick its own target."""
    return {
        **job.ccache,
        **dict.fromkeys(("SB_HOME", "SB_MICRO_PATH"), job.workspace),
        **dict.fromkeys(("USE_HIP_DATATYPE", "USE_HIPBLAS_COMPUTETYPE"), "1"),
        "AMDGPU_TARGETS": " ".join(job.targets),
        "HCC_AMDGPU_TARGET": ",".join(job.targets),
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
    }


def make(job: Job, name: str, *argv: Arg, outputs: list[Path], needs: list[Step]) -> Command:
    """Return a command that makes `outputs` in the job's build folder."""
    return job.command(
        name, *argv, needs=needs, env=environment(job), outputs=outputs, workspace=job.workspace
    )


def stream(job: Job) -> Command:
    """Build this port's own STREAM. It needs only ROCm's image, so all suites share one build."""
    program = job.workspace / "stream"
    targets = (f"--offload-arch={gfx}" for gfx in job.targets)
    argv: list[Arg] = [job.rocm.hipcc, *targets, "-std=c++17", "-O3", STREAM, "-o", program]
    return replace(
        make(job, "build stream", *argv, outputs=[program], needs=[]), image=job.rocm.image
    )


def buildable(job: Job) -> list[str]:
    """Return the benchmarks whose programs the checkout can build with this release."""
    return [
        benchmark
        for benchmark in inspect(job).programs
        if all(map(job.release.provides, DATA["programs"][benchmark][2:]))
    ]


def from_checkout(job: Job, benchmark: str) -> Command:
    """Build one of the checkout's programs. `make cppbuild` would also try those for CUDA alone."""
    folder, name, *_ = DATA["programs"][benchmark]
    return cmake_build(
        job,
        source=job.source().path / MICRO / folder,
        options={"CMAKE_INSTALL_PREFIX": job.workspace},
        hipcc_as_cxx=True,
        target="install",
        name=name,
        outputs=[job.workspace / "bin" / name],
        env=environment(job),
    ).step


def has_rccl_tests(job: Job) -> bool:
    release = job.release
    return release.provides("rccl") and bool(versions.row_for(release.version, DATA["rccl_tests"]))


def rccl_tests(job: Job) -> Command:
    """Build the rccl-tests that belong to the release. The first output is all_reduce_perf."""
    source = versions.row_for(job.release.version, DATA["rccl_tests"])
    if not (source and has_rccl_tests(job)):
        raise Unsupported("this release has no RCCL benchmark; use 7.2 or 7.2-debian")
    # Its newer home, rocm-systems, has dozens of submodules, of which it needs none.
    clone = job.checkout(source["url"], job.settings[RCCL_TESTS] or source["ref"], submodules=False)
    folder = job.workspace / f"rccl-tests-{digest(clone.url, clone.ref)}"
    built = [folder / name for name in DATA["collectives"]]
    variables: dict[str, Arg] = {
        "BUILDDIR": folder,
        "GPU_TARGETS": " ".join(job.targets),
        "MPI": "1",
        "MPI_HOME": DATA["mpi_home"],
        # The Makefile's own values for these four are wrong where ROCm is under /usr.
        "HIPCC": job.rocm.hipcc,
        "HIPCONFIG": join(job.rocm.path, "/bin/hipconfig"),
        "HIPIFY_PL_EXE": join(job.rocm.path, "/bin/hipify-perl"),
        "DEVICE_LIB_PATH": "",
    }
    argv: list[Arg] = ["make", "-C", clone.path / source["folder"], f"-j{job.jobs(gib_each=2)}"]
    argv += [join(f"{name}=", value) for name, value in variables.items()]
    build = make(job, "build rccl-tests", *argv, *built, outputs=[folder], needs=[clone])
    copy: list[Arg] = ["install", "-D", "-t", job.workspace / "bin", *built]
    return make(
        job,
        "install rccl-tests",
        *copy,
        outputs=[job.workspace / "bin" / path.name for path in built],
        needs=[replace(build, heavy=True)],
    )


def _tests_tarball(job: Job) -> Any:
    """Return the data of the tarball that has the release's BLAS benchmarks, if there is one."""
    tarball = job.release.choose(DATA["tests_tarball"])
    return tarball if tarball and versions.at_least(job.release.version, tarball["since"]) else None


def blas(job: Job) -> list[Step]:
    """Return the steps that bring the BLAS benchmarks, where the image does not have them."""
    if not (data := _tests_tarball(job)):
        return []
    # It lies beside the release's own tarball, and is for the same family of GPUs.
    url = re.sub(r"-(?=\d+\.\d+\.\d+[^/]*$)", "-tests-", job.rocm.url, count=1)
    tarball = job.download(url, data["sha256"].get(url.rpartition("/")[2]))
    argv: list[Arg] = ["tar", "-xf", tarball.path, "-C", job.workspace, "--wildcards"]
    argv += data["members"]
    outputs = [
        job.workspace / name for name in ("bin/hipblaslt-bench", "bin/rocblas-bench", ".kpack")
    ]
    return [make(job, "unpack the BLAS benchmarks", *argv, outputs=outputs, needs=[tarball])]


def library_folders(job: Job) -> list[Arg]:
    """Return the folders whose libraries TheRock's benchmarks miss once out of their tarball."""
    tarball = _tests_tarball(job)
    return [join(job.rocm.path, f"/{name}") for name in tarball["libraries"]] if tarball else []


def debian_packages(job: Job) -> dict[str, str]:
    """Return Debian's package of each BLAS benchmark that the release has."""
    return dict(DATA["prebuilt"].get(job.release.row, {}))


def debian_folders(job: Job) -> dict[str, str]:
    """Return the folder of each of those programs. Debian keeps them off PATH."""
    return {name: f"/usr/libexec/rocm/{package}" for name, package in debian_packages(job).items()}
