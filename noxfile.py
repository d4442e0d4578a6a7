"""A test-, build- and bundle-rocm-* session for each release row, and the project's own checks."""

import os
import sys
import tempfile
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from rocmports.cli import nox_adapter

ON_WINDOWS = [f"rocmports/system/operating/{name}.py" for name in ("windows", "win32")]
C_FOLDERS = ("rocmports", "conformance")
# Steps share one signature, and each fills in only the fields that it uses.
C_WARNINGS = (
    "-Wall",
    "-Wextra",
    "-Wno-unused-parameter",
    "-Wno-missing-field-initializers",
    "-Werror",
)

nox.options.default_venv_backend = "none"
nox_adapter.adjust_nox()

STAGES = {"test": "Run every port's suites", "build": "Build every port", "bundle": "Pack bundles"}


def add_session(stage: str, release: str) -> None:
    """Add a session that calls the invoke task `run`, which runs one stage of each framework."""

    def call_task(session: nox.Session) -> None:
        with session.chdir(session.invoked_from):
            from tasks import ns  # It reads the rocm-ports.yaml of the user's folder.

            nox_adapter.invoke(session, ns, "run", f"--stage={stage}", f"--rocm={release}")

    call_task.__doc__ = f"{STAGES[stage]} on ROCm {release}."
    name, tags = f"{stage}-rocm-{release}", [stage, f"rocm-{release}"]
    nox.session(name=name, tags=tags, venv_backend="none", default=False)(call_task)


for release in nox_adapter.rocm_releases():  # 6.4, 7.0, 7.2, 6.4-debian and so on.
    for stage in STAGES:
        add_session(stage, release)


def python(session: nox.Session, *argv: str) -> None:
    session.run(sys.executable, "-m", *argv, interrupt_timeout=30)


@nox.session
def tests(session: nox.Session) -> None:
    """Test this project, with real small containers."""
    chosen = ["-m", "not extended", "tests/engine", "tests/command", "tests/unit"]
    workers = (os.cpu_count() or 1) + 1  # One of them is usually waiting for Docker.
    python(session, "pytest", f"-n{workers}", *(session.posargs or chosen))


@nox.session(
    default=False,
    python=["3.10", "3.15"],
    venv_backend="micromamba",
    venv_params=["--quiet", "--override-channels", "--channel=conda-forge"],
)
def unit(session: nox.Session) -> None:
    """Run the unit tests on the oldest and the newest supported Python, from conda-forge."""
    session.install("--no-compile", "--editable", ".[test]")
    session.run("python", "-m", "pytest", "-n", "auto", *(session.posargs or ["tests/unit"]))


@nox.session(default=False)
def engines(session: nox.Session) -> None:
    """Run the rest of tests/engine: `extended` tests, BuildKit, Podman and an ordinary user."""
    python(session, "pytest", "-n", "auto", "-m", "extended", "tests/engine")
    others = "--engines=buildkit-containerd,podman,podman-user,docker-user"
    python(session, "pytest", "-n", "auto", "--dist=loadgroup", "tests/engine", others)
    python(session, "pytest", "tests/engine", "--engines=buildkit", "-k", "build_cache")


def end_to_end(session: nox.Session, more_images: list[str], *selection: str) -> None:
    # The test files run side by side, and would otherwise each build these images for themselves.
    shared = ["whisper/6.4-debian", "superbench/6.4-debian", "saxpy/7.2-debian", "saxpy/5.7-debian"]
    images = ",".join(shared + more_images)
    with tempfile.TemporaryDirectory() as out, session.chdir("examples/saxpy"):
        python(session, "rocmports", "run", "--stage=image", "--select", images, "--out", out)
    side_by_side = "-n", "3", "--dist=loadfile", "--no-loadscope-reorder"
    python(session, "pytest", "--durations=25", *side_by_side, *selection, "tests/e2e")


@nox.session(default=False)
def e2e(session: nox.Session) -> None:
    """Test the main paths on real ROCm: tests/e2e, less the tests marked `extended`."""
    if session.posargs:
        python(session, "pytest", *session.posargs)
    else:
        end_to_end(session, [], "-m", "not extended")


@nox.session(name="e2e-all", default=False)
def e2e_all(session: nox.Session) -> None:
    """Run all of tests/e2e, with Wine, Slurm, Apptainer, Podman and the slow variants."""
    end_to_end(session, ["superbench/7.2-debian"])


@nox.session(default=False)
def conformance(session: nox.Session) -> None:
    """Try the emulator on the code and tests of Debian's ROCm libraries; see `-- --help`."""
    python(session, "conformance", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and layers, and compile the emulator with warnings as errors."""
    from rocmports.gpus.virtual.emulator import emulation
    from rocmports.plan.steps import parts

    python(session, "ruff", "check")
    python(session, "ruff", "format", "--check")
    python(session, "mypy")
    python(session, "mypy", "--platform=win32", "--cache-dir=.mypy_cache/windows", *ON_WINDOWS)
    session.run(str(Path(sys.executable).with_name("lint-imports")), "--no-cache")
    c_files = [path for folder in C_FOLDERS for path in sorted(Path(folder).rglob("*.[ch]"))]
    session.run("clang-format-19", "--dry-run", "--Werror", *c_files, external=True, log=False)
    with tempfile.TemporaryDirectory() as folder:
        for lanes in (32, 64):
            words = emulation.compile_arguments(lanes, Path(folder, "emulator.so"))
            argv = ["".join(map(str, parts(word))) for word in words]
            session.run(*argv, *C_WARNINGS, external=True)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Measure speed and size against baselines; arguments choose benchmarks."""
    python(session, "benchmarks", *session.posargs)
