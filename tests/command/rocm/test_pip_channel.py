"""The channel pip on the host, from a loopback index that holds a stand-in for ROCm."""

import json

import pytest

from tests.helpers.rocm_wheels import INDEX, publish
from tests.support import stand_in_rocm, write

DEVICE = f"{INDEX}/rocm-sdk-device-gfx942/rocm_sdk_device_gfx942-10.2.0-py3-none-linux_x86_64.whl"


@pytest.fixture
def flags(toy, server):
    del toy.env["ROCMPORTS_ROCM_PATH"]
    return "--rocm=10.2-pip", "--engine=host", f"--mirror=stable.repo.amd.com={server.url}"


def test_the_wheels_become_one_folder_and_are_pinned(toy, server, flags, tmp_path):
    tree = stand_in_rocm(tmp_path / "tree", "10.2.0")
    write(tree / "lib/libamdhip64.so.7", "runtime")
    (tree / "lib/libamdhip64.so").symlink_to("libamdhip64.so.7")
    publish(server, tree, "10.2.0", ["gfx942", "gfx1100"])
    toy("fetch", "--select=toy/*/*/cpu", *flags)
    script = '[ -x "$ROCM_PATH/bin/hipcc" ] && echo "case $(which hipcc) passed"'
    cell = toy.cells("toy.test", "--suite=cpu", *flags, "--offline", "--script", script)["cpu"]
    (prefix,) = tmp_path.glob("cache/rocm/*")
    assert cell["rocm_version"] == "10.2.0" and cell["cases"][0]["name"] == f"{prefix}/bin/hipcc"
    assert [path.name for path in prefix.glob(".kpack/*")] == ["blas_lib_gfx942.kpack"]
    assert (prefix / "lib/libamdhip64.so").samefile(prefix / "lib/libamdhip64.so.7")
    assert (prefix / "lib/libamdhip64.so").read_text() == "runtime"
    assert not list(prefix.rglob("_rocm_sdk*"))

    assert len(json.loads((toy.cwd / "rocm-ports.lock").read_text())["downloads"]) == 5
    server.files[DEVICE] += b"\0"
    elsewhere = f"--cache-dir={tmp_path}/another machine"
    assert "has changed" in toy.cells("toy.image", *flags, elsewhere, status=3)["image"]["reason"]


@pytest.mark.parametrize(
    ("holds", "more", "message"),
    [
        ("10.1.0", {}, "holds ROCm 10.1.0, not 10.2.0"),
        ("10.2.0", {"version": "10.2.1"}, "lists no file like"),
        ("10.2.0", {"rocm_sdk": "raise OSError('no links here')"}, "OSError: no links here"),
    ],
)
def test_a_wrong_index_is_infra(toy, server, flags, tmp_path, holds, more, message):
    tree = stand_in_rocm(tmp_path / "tree", holds)
    publish(server, tree, **{"version": "10.2.0", "targets": ["gfx942"], **more})
    assert message in toy.cells("toy.image", *flags, status=3)["image"]["reason"]
