"""`py-wheel` runs tests in upstream's shape on AMD's real wheel, on an emulated GPU."""

import shutil

import pytest

from frameworks.tensorflow.data import DATA
from tests.support import WORKSPACES, commit, git

pytestmark = pytest.mark.extended

SUITE = "tf.test", "--suite=py-wheel", "--rocm=6.4-debian", "--gfx=gfx90a", "--gpu-policy=emulated"
MATH = "//tensorflow/python/kernel_tests/math_ops:"
CONV = "//tensorflow/python/kernel_tests/nn_ops:conv_ops_test_gpu::Conv2DTest."
XLA = "//tensorflow/compiler/tests:squares_test_gpu::UnaryOpsTest."


@pytest.fixture
def upstream(warm_cli, tmp_path):
    """Its clone is removed from the cache, where --offline would take it for the real one."""
    folder = commit(shutil.copytree(WORKSPACES / "tf-python-tests", tmp_path / "upstream"))
    git(folder, "branch", "r2.14-rocm-enhanced")
    yield folder
    (clone,) = (s for s in warm_cli.json(*SUITE, "--dry-run")["steps"] if s["kind"] == "clone")
    shutil.rmtree(clone["path"], ignore_errors=True)


def test_the_branch_of_the_wheel_gives_each_tests_verdict(warm_cli, upstream):
    mirror = f"--mirror={DATA['url']}={upstream.as_uri()}"
    cell = warm_cli.cells(*SUITE, mirror, status=1)["py-wheel"]
    cases = {case["name"]: case for case in cell["cases"]}
    found = {name: case["outcome"] for name, case in cases.items() if "test_session" not in name}
    assert found == {
        f"{MATH}matmul_op_test_gpu::MatMulTest.testProduct0 ('float32')": "passed",
        f"{MATH}matmul_op_test_gpu::MatMulTest.testProduct1 ('float64')": "passed",
        f"{MATH}matmul_op_test_gpu::MatMulTest.testSurroundings": "passed",
        f"{MATH}newer_op_test_gpu": "failed",
        f"{MATH}hanging_op_test_gpu": "skipped",
        f"{MATH}puzzling_op_test": "skipped",
        f"{CONV}testValid": "passed",
        f"{CONV}testMustFail": "failed",
        f"{XLA}testSquare": "passed",
    }
    assert "cannot import name 'newer_ops'" in cases[f"{MATH}newer_op_test_gpu"]["message"]
    assert (cell["outcome"], cell["gpu_kind"]) == ("failed", "emulated")
    assert {c["used_gpu"] for c in cases.values() if c["outcome"] == "passed"} == {"program"}
    assert cases[f"{MATH}newer_op_test_gpu"]["used_gpu"] == "no"
    assert git(upstream, "rev-parse", "HEAD").strip() in warm_cli.record()["sources"].values()


def test_one_named_test_of_a_folder(warm_cli):
    name = f"{MATH}matmul_op_test_gpu::MatMulTest.testProduct1 ('float64')"
    flags = "--tests-from", WORKSPACES / "tf-python-tests", "--test", name
    cell = warm_cli.cells(*SUITE, *flags)["py-wheel"]
    assert cell["outcome"] == "emulated"
    assert [(case["name"], case["used_gpu"]) for case in cell["cases"]] == [(name, "yes")]
