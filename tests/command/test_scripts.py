"""The entry points in ci/."""

import subprocess

import pytest

from tests.support import REPOSITORY, write


@pytest.mark.parametrize("argv", [["ci_build.sh", "gpu", "true"], ["docker_test.sh", "rocm"]])
def test_scripts_explain_their_use(argv):
    done = subprocess.run([REPOSITORY / "ci" / argv[0], *argv[1:]], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1][:6]) == (2, "usage:")


def test_docker_test_takes_flags_that_only_tests_have(cli):
    wheel = write(cli.cwd / "tensorflow_rocm-2.20.0-cp312-cp312-linux_x86_64.whl")
    flags = "--out", "elsewhere", "--timeout=1h", "--rocm", "7.0", "--dry-run"
    said = cli("cpu", "me/tf", wheel, *flags, program=[REPOSITORY / "ci/docker_test.sh"]).stdout
    assert said.count("Release 7.0") == 2  # One plan names the image, and one tests the wheel.
