"""A test-, build- and bundle-rocm-* session for each release row, and the project's own checks."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from frameworks import PORTS
from rocmports.cli import sessions

nox.options.default_venv_backend = "none"
sessions.define(PORTS)


def python(session: nox.Session, *argv: str) -> None:
    session.run(sys.executable, "-m", *argv, interrupt_timeout=30)


@nox.session
def tests(session: nox.Session) -> None:
    """Test this project, with real small containers."""
    python(session, "pytest", "-n", "auto", *(session.posargs or ["tests/engine", "tests/unit"]))


@nox.session(default=False)
def e2e(session: nox.Session) -> None:
    """Test this project with real ROCm images, Podman, Slurm, Apptainer and Chromium."""
    python(session, "pytest", "--durations=25", *(session.posargs or ["tests/e2e"]))
    if not session.posargs:
        python(session, "pytest", "tests/engine", "--engines=podman,podman-user,docker-user")


@nox.session
def lint(session: nox.Session) -> None:
    """Check style and types."""
    python(session, "ruff", "check")
    python(session, "ruff", "format", "--check")
    python(session, "mypy")


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Measure speed and size against baselines; arguments choose benchmarks."""
    python(session, "benchmarks", *session.posargs)
