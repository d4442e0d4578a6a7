"""AMD's real TensorFlow 2.14 on Debian's ROCm 6.4, and on an emulated gfx90a."""

import subprocess
import zipfile

import pytest

from frameworks.tensorflow import cards
from frameworks.tensorflow.data import wheel_row
from rocmports.rocm import releases
from tests.support import REPOSITORY, outcomes

pytestmark = pytest.mark.extended

RELEASE = "--rocm", "6.4-debian"
ROW = wheel_row(releases.table({})["6.4-debian"])


def passed(cell):
    return {case["name"] for case in cell["cases"] if case["outcome"] == "passed"}


def test_the_session(warm_cli):
    argv = "-s", "test-rocm-6.4-debian", "--", "tf", "--gfx", "gfx90a"
    warm_cli(*argv, program=[REPOSITORY / "ci/nox.sh"])
    ran = (cell for cell in warm_cli.record()["cells"] if cell["outcome"] != "unsupported")
    cells = {cell["id"].removeprefix("tf/6.4-debian/gfx90a/"): cell for cell in ran}
    assert outcomes(cells) == {
        **dict.fromkeys(("audit", "capi", "smoke"), "passed"),
        **dict.fromkeys(("capi-gpu", "smoke-gpu"), "emulated"),
    }
    assert passed(cells["capi-gpu"]) >= {"MatMul", "Conv2D"}
    checks = {"MatMul", "Conv2D", "Gradients", "CompiledFunction", "Training"}
    assert passed(cells["smoke-gpu"]) >= checks
    assert cells["smoke-gpu"]["notes"]["tensorflow"] == "2.14.0.600"
    assert all("a stand-in for RCCL" in cell["origin"] for cell in cells.values())


def test_the_tarball_is_tried_before_it_is_published(warm_cli):
    cells = warm_cli.cells("tf.libtensorflow", *RELEASE)
    assert outcomes(cells) == {"libtensorflow": "passed", "capi": "passed", "capi-gpu": "emulated"}
    tarball = warm_cli.cwd / "lib_package/libtensorflow-rocm-linux-x86_64.tar.gz"
    subprocess.run(["sha256sum", "--check", f"{tarball}.sha256"], cwd=tarball.parent, check=True)
    tarball.unlink()


def test_our_list_of_its_cards_is_the_wheels_own(warm_cli):
    steps = warm_cli.json("tf.test", *RELEASE, "--suite=audit", "--dry-run")["steps"]
    warm_cli("tf.test", *RELEASE, "--suite=audit")
    (download,) = (step for step in steps if step["kind"] == "download")
    with zipfile.ZipFile(download["path"]) as wheel:
        (header,) = (name for name in wheel.namelist() if name.endswith(cards.HEADERS))
        accepted = cards.accepted(wheel.read(header).decode())
    assert accepted == [*ROW.targets, "gfx940", "gfx941", "gfx942", "gfx1030gfx1100"]
    cell = warm_cli.cells(
        "tf.test", *RELEASE, "--suite=audit", "--gfx=gfx942", "--insist", status=1
    )
    assert "has no code for gfx942" in cell["audit"]["reason"]


def test_the_stand_in_for_rccl_ends_a_program_that_calls_it(warm_cli):
    call = "import ctypes; ctypes.CDLL('librccl.so.1').ncclAllReduce()"
    done = warm_cli("tf.exec", *RELEASE, "--prebuilt", "--", "python3", "-c", call, status=88)
    assert "ncclAllReduce was called, but this RCCL is a stand-in" in done.text
