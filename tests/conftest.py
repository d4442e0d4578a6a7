import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests import fork_server
from tests.support import REPOSITORY, WORKSPACES, Cli, Server, stand_in_rocm, write

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _plain_environment():
    """Whoever runs the tests may have settings, GPU masks and a terminal's width of their own."""
    # A shell's background jobs ignore SIGINT, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.pop("COLUMNS", None)
    for name in list(os.environ):
        if name.startswith(("ROCMPORTS_", "HSA_OVERRIDE")) or name.endswith("_VISIBLE_DEVICES"):
            del os.environ[name]


@pytest.fixture(scope="session")
def fork():
    with fork_server.running(REPOSITORY, Cli(REPOSITORY).variables()) as start:
        yield start


@pytest.fixture(autouse=True, scope="module")
def _forking(request):
    """tests/command and tests/engine fork the command. tests/e2e starts it as a user does."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.relative_to(REPOSITORY / "tests").parts[0] in ("command", "engine"):
            patch.setattr(Cli, "fork", request.getfixturevalue("fork"))
        yield


@pytest.fixture
def cli(tmp_path):
    """The command, in an empty folder and with an empty cache."""
    return Cli(tmp_path / "work", ROCMPORTS_CACHE_DIR=tmp_path / "cache")


@pytest.fixture
def warm_cli(tmp_path):
    """The command, in an empty folder and with the user's own cache, where big downloads last."""
    return Cli(tmp_path / "work")


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def toy(cli, tmp_path):
    """The command with the port `toy`, on the host, with a stand-in for ROCm."""
    shutil.copy(WORKSPACES / "toy.py", cli.cwd)
    write(cli.cwd / "rocm-ports.yaml", "ports: [toy.py]")
    cli.env["ROCMPORTS_ROCM_PATH"] = stand_in_rocm(tmp_path / "rocm")
    return cli


def pytest_addoption(parser):
    parser.addoption(
        "--engines",
        default="docker",
        help="For tests/engine: any of docker and podman, with -user for an ordinary user, and of "
        "buildkit and buildkit-containerd, which are a present-day Docker with each image store.",
    )
