"""libtensorflow from AMD's real wheel, on Debian's ROCm 5.7."""

import hashlib
import json
from pathlib import Path

from tests.support import outcomes

RELEASE = "--rocm", "5.7-debian"


def cases(cell):
    return {case["name"]: case["outcome"] for case in cell["cases"]}


def test_the_tarball_passes_capi(warm_cli):
    found = warm_cli.json("tf.libtensorflow", *RELEASE, "--suite", "audit,capi,capi-gpu")
    cells = {cell["id"].rpartition("/")[2]: cell for cell in found["cells"]}
    passed = dict.fromkeys(("audit", "libtensorflow", "capi"), "passed")
    assert outcomes(cells) == passed | {"capi-gpu": "not-run"}
    assert cases(cells["capi"]) == {"MatMul": "passed", "Conv2D": "passed"}
    assert cells["capi"]["notes"]["tensorflow"] == "2.13.0.570"
    assert cases(cells["audit"])["kernel ShuffleInTensor3Simple"] == "passed"
    path = warm_cli.cwd / "lib_package/libtensorflow-rocm-linux-x86_64.tar.gz"
    (made,) = found["archives"]
    assert made["path"] == str(path)
    assert made["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_target_that_the_wheel_lacks_fails(warm_cli):
    cell = warm_cli.cells("tf.libtensorflow", *RELEASE, "--gfx", "gfx1100", status=1)
    assert "gfx900, gfx906, gfx908, gfx90a, gfx1030" in cell["libtensorflow"]["reason"]
    assert not (warm_cli.cwd / "lib_package").exists()


def test_the_self_contained_tarball_passes_capi_with_no_rocm(warm_cli):
    argv = "tf.libtensorflow", *RELEASE, "--self-contained"
    steps = {step["name"]: step for step in warm_cli.json(*argv, "--dry-run")["steps"]}
    assert steps["tf/5.7-debian/capi"]["image"].startswith("rocmports/base:")
    cells = warm_cli.cells(*argv)
    assert outcomes(cells) == {"libtensorflow": "passed", "capi": "passed"}
    assert cases(cells["capi"]) == {"MatMul": "passed", "Conv2D": "passed"}
    (made,) = cells["libtensorflow"]["archives"]
    manifest = json.loads(Path(made["manifest"]).read_text())
    assert manifest["targets"] == ["gfx90a"] and "libMIOpen.so" in str(manifest["warnings"])
    Path(made["path"]).unlink()
