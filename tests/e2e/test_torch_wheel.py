"""The suite torch-py, on a loopback index whose wheel leads to Debian's CPU build of PyTorch.

That build uses no GPU, so this tests the suite, and is no ROCm result.
"""

import json
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest

from rocmports.results.outcomes import NO_EVIDENCE
from rocmports.system.operating import native
from tests.helpers.caffe2 import PYTHON_TESTS, make_wheel, version_file
from tests.support import WORKSPACES, commit, git, write

pytestmark = pytest.mark.extended
TAGS = "cp314-cp314-linux_x86_64"
WHEEL = f"torch-2.14.1+rocm7.2-{TAGS}.whl"
# The interface of TheRock's create_skip_tests.py, as of its commit 0c5b3794.
SKIP_LISTS = """
    def get_tests(amdgpu_family=[], pytorch_version="", platform="", create_skip_list=True):
        assert (amdgpu_family, pytorch_version, platform) == (["gfx1100"], "2.14", "Linux")
        return "not test_print and not (TestTorch and that_amd_skips)"
"""


def serve_index(server, folder):
    """AMD's layout: the kernels are an extra, and the page also lists wheels for other ROCms."""
    metadata = [
        "Requires-Dist: rocm==7.2",
        "Provides-Extra: device-gfx1100",
        'Requires-Dist: amd-torch-device-gfx1100 == 2.14.1+rocm7.2; extra == "device-gfx1100"',
    ]
    files = version_file() | {"debian.pth": "/usr/lib/python3/dist-packages\n"}
    pages = {
        "torch": [
            make_wheel(folder / WHEEL, metadata, files),
            make_wheel(folder / f"torch-2.14.2+rocm7.21-{TAGS}.whl"),
        ],
        "rocm": [make_wheel(folder / "rocm-7.2-py3-none-any.whl")],
        "amd-torch-device-gfx1100": [
            make_wheel(folder / f"amd_torch_device_gfx1100-2.14.1+rocm7.2-{TAGS}.whl")
        ],
    }
    for name, wheels in pages.items():
        page = "".join(f'<a href="{quote(path.name)}">{path.name}</a>' for path in wheels)
        server.files[f"/{name}/"] = page.encode()
        server.files |= {f"/{name}/{path.name}": path for path in wheels}


def test_a_wheel_that_uses_no_gpu_fails(warm_cli, server, tmp_path):
    cli = warm_cli  # Its cache has the emulator, and must not have an earlier run's wheel.
    for earlier in [*Path(native.cache_home()).glob(f"rocm-ports/downloads/*/{WHEEL}")]:
        shutil.rmtree(earlier.parent)
    serve_index(server, tmp_path)
    github = tmp_path / "github"
    git(commit(shutil.copytree(PYTHON_TESTS, github / "pytorch.git")), "branch", "release/2.14")
    lists = github / "TheRock.git/external-builds/pytorch/skip_tests/create_skip_tests.py"
    git(commit(write(lists, SKIP_LISTS).parents[3]), "tag", "therock-7.2")
    write(cli.cwd / "rocm-ports.yaml", f"ports: [{WORKSPACES / 'caffe2-ports/port.py'}]")
    flags = "trial.test", "--rocm=7.2-debian", "--suite=torch-py", "--python=3.14"
    flags += (f"--mirror=github.com/ROCm={github.as_uri()}",)
    index = f"--mirror=repo.amd.com/rocm/whl-multi-arch={server.url}"

    cell = cli.cells(*flags, index, "--gpu-policy=emulated", status=1)["torch-py"]
    said = {case["name"].removeprefix("test."): case["message"] for case in cell["cases"]}
    assert {case["outcome"] for case in cell["cases"]} == {"failed"}
    assert "crashed" in said.pop("test_torch.TestTorch.test_a_crash")
    assert said == {
        "test_torch.TestTorch.test_a_child_imports_the_same_torch": NO_EVIDENCE,
        "test_torch.TestTorch.test_it_is_told_of_rocm": NO_EVIDENCE,
        "test_torch.TestTorch.test_the_targets_kernels_are_installed": NO_EVIDENCE,
        "nn.test_convolution.TestConvolutionNN.test_sums": NO_EVIDENCE,
    }
    assert cell["notes"]["wheel"] == WHEEL
    assert any("without test/test_nn.py, " in text for text in cli.record()["warnings"])
    (pinned,) = json.loads((cli.cwd / "rocm-ports.lock").read_text())["downloads"].values()
    assert pinned["url"].endswith(quote(WHEEL))

    server.requests.clear()
    cell = cli.cells(*flags, "--offline", "--gpu-policy=off", status=None)["torch-py"]
    assert (cell["outcome"], server.requests) == ("not-run", [])
