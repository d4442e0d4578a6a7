"""The plan of torch-py: which wheel, from where, and with which tests."""

import pytest

from tests.helpers.caffe2 import PYTHON_TESTS, TODAY


def planned(cli, *flags):
    plan = cli.json("caffe2.test", "--suite=torch-py", *flags, "--dry-run")
    return {step["name"]: step for step in plan["steps"]}


def test_each_release_takes_its_packages_from_its_own_place(cli):
    steps = planned(cli, "--rocm=7.2,7.14,10.2-pip")
    folder = "https://repo.radeon.com/rocm/manylinux/rocm-rel-7.2.4/"
    older, newer = "repo.amd.com/rocm/whl-multi-arch/", "stable.repo.amd.com/rocm/whl-next/"
    assert steps["download rocm-rel-7.2.4"]["url"] == folder
    assert steps["download torch"]["url"] in (f"https://{older}torch/", f"https://{newer}torch/")
    endings = {
        "7.2": ["--find-links", folder],
        "7.14": ["--index-url", f"https://{older}", "torch[device-gfx942]"],
        "10.2-pip": ["--index-url", f"https://{newer}", "torch[device-gfx942]"],
    }
    for row, words in endings.items():
        argv = steps[f"caffe2/{row}/download requirements to install"]["argv"]
        assert argv[-len(words) :] == words
    tags = {name.split()[1] for name in steps if name.endswith("TheRock.git")}
    assert tags == {"therock-7.14.1", "therock-10.2"}


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([], "pass --prebuilt"),
        (["--prebuilt", "--rocm=7.2-debian"], "pass --wheel"),
        (["--prebuilt", "--rocm=7.12.0"], "pass --wheel"),
        (["--wheel=https://example.org/tensorflow-2.20.0-py3-none-any.whl"], "not torch-VERSION"),
    ],
)
def test_when_it_is_unsupported(cli, flags, reason):
    assert reason in cli.cells("caffe2.test", *flags, "--dry-run")["torch-py"]["reason"]


def test_a_users_wheel_chooses_the_python_and_a_named_test_is_not_skipped(cli):
    wheel = "--wheel=https://example.org/torch-2.14.0%2Brocm10.2.0-cp313-cp313-linux_x86_64.whl"
    steps = planned(cli, "--rocm=10.2", wheel, "--tests-from", PYTHON_TESTS, "--test=a")
    assert steps["caffe2/10.2/image"]["build_args"]["PYTHON"] == "3.13"
    assert not [name for name in steps if "clone" in name]
    files = ["test_torch.py", "nn/test_convolution.py", "test_matmul_cuda.py"]
    assert steps["caffe2/10.2/gfx942/torch-py"]["argv"][-3:] == files


def test_a_wheel_alone_starts_no_source_build(cli):
    wheel = "--wheel=https://example.org/torch-2.9.1-cp312-cp312-linux_x86_64.whl"
    cells = cli.cells("caffe2.test", wheel, "--dry-run")
    assert [name for name, cell in cells.items() if not cell.get("reason")] == ["torch-py"]


def test_a_folder_without_the_tests(cli):
    said = cli("caffe2.test", "--prebuilt", "--tests-from", TODAY, status=2).text
    assert "has no test/test_nn.py. Give --tests-from" in said
