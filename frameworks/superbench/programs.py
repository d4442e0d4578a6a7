"""The steps that make the benchmark programs and the Python package, and where those then are."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from rocmports.api import (
    DOCKER,
    Arg,
    Command,
    Infra,
    Job,
    Runtime,
    Step,
    Unsupported,
    cmake_build,
    digest,
    join,
    sha256,
    versions,
)

from .checkout import DATA, MICRO, inspect
from .flags import LOCK, RCCL_TESTS

STREAM = Path(__file__).with_name("stream.hip")
SCRIPTS = DOCKER / "superbench-python"
MAKE_VENV = SCRIPTS / "make-venv.sh"


def environment(job: Job) -> dict[str, Arg]:
    """Return the variables for a build. With no GPU to ask, each tool would pick its own target."""
    env: dict[str, Arg] = {
        **job.ccache,
        **dict.fromkeys(("SB_HOME", "SB_MICRO_PATH"), job.workspace),
        **dict.fromkeys(("USE_HIP_DATATYPE", "USE_HIPBLAS_COMPUTETYPE"), "1"),
        "AMDGPU_TARGETS": " ".join(job.targets),
        "HCC_AMDGPU_TARGET": ",".join(job.targets),
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
    }
    return job.defaults(env)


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
        options={"CMAKE_BUILD_TYPE": "Release", "CMAKE_INSTALL_PREFIX": job.workspace},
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
    ref = job.settings[RCCL_TESTS] or source["ref"]
    clone = job.checkout(source["url"], ref, submodules=False, shallow=True)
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
        needs=[
            replace(
                build,
                heavy=True,
                disk_gib=DATA["rccl_tests_gib"],
                tool_checks=[("make", "--version")],
            )
        ],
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
    url = re.sub(r"-(?=\d+\.\d+\.\d+[^/]*$)", "-tests-", job.rocm.tarball_url, count=1)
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


def lock(job: Job) -> Path:
    return job.settings[LOCK] or SCRIPTS / "requirements.txt"


def _host_venv(job: Job) -> Path:
    """Return the folder of the host's virtual environment, which all builds share."""
    name = digest(sha256(lock(job)), shutil.which("python3"))
    return job.settings.cache / "builds" / f"superbench-python-{name}" / "venv"


def python(job: Job) -> Arg:
    """Return the Python of the virtual environment, which is part of the image if there is one."""
    return "/opt/superbench/venv/bin/python" if job.image else _host_venv(job) / "bin/python"


def _refuse_offline(runtime: Runtime) -> None:
    raise Infra("SuperBench's Python packages are not installed yet. Run once without --offline.")


def _venv(job: Job) -> list[Step]:
    if job.image:
        return []
    name, folder = "make the virtual environment", _host_venv(job)
    if job.settings.offline and not (folder / "bin/python").exists():
        return [job.call(name, _refuse_offline)]
    # It gets none of the run's variables, so that no change of those installs it again.
    step = Command(
        name=f"{job.port.id}/{name}",
        argv=["sh", MAKE_VENV, folder, lock(job)],
        image=None,
        outputs=(folder,),
        workspace=folder.parent,
        blame="infra",
    )
    return [step]


def wheels(job: Job) -> Command:
    """Build a folder of wheels: the checkout's, and one for each of its git requirements."""
    facts, source, folder = inspect(job), job.source(), job.workspace / "wheels"
    clones = [job.checkout(at["url"], at["ref"]) for at in facts.git_requirements.values()]
    return job.command(
        "build wheels",
        *("sh", SCRIPTS / "build-wheels.sh", python(job), folder, source.path),
        *(clone.path for clone in clones),
        needs=[source.step, *clones, *_venv(job)],
        # A clone of a branch has no tag from which setuptools-scm could read the version.
        env=job.defaults({"SETUPTOOLS_SCM_PRETEND_VERSION_FOR_SUPERBENCH": facts.version}),
        outputs=[folder],
        workspace=job.workspace,
        network=False,
    )


def package(job: Job) -> Command:
    """Install those wheels in a folder for PYTHONPATH. Its folder bin has `sb`."""
    built, folder = wheels(job), job.workspace / "python"
    script = '"$1" -m pip install --no-index --no-deps --target "$2" "$3"/*.whl'
    argv: list[Arg] = ["sh", "-c", script, "sh", python(job), folder, built.outputs[0]]
    return make(job, "install", *argv, outputs=[folder], needs=[built])
