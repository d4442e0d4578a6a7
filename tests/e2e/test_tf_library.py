"""libtensorflow from real wheels: AMD's on Debian's ROCm 5.7, and Google's for the CPU."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest

from frameworks.tensorflow.data import CHECKS
from tests.support import outcomes, write

pytestmark = pytest.mark.extended

RELEASE = "--rocm", "5.7-debian"


def cases(cell):
    return {case["name"]: case["outcome"] for case in cell["cases"]}


def googles_wheel(version):
    index = "https://pypi.org/simple/tensorflow-cpu/"
    with urlopen(index) as page:
        name = rf"tensorflow_cpu-{re.escape(version)}-cp312-cp312-manylinux[\w.]+_x86_64\.whl"
        return urljoin(index, re.search(rf'href="([^"#]*{name})', page.read().decode())[1])


@pytest.mark.parametrize("version", ["2.18.1", "2.21.0"])
def test_googles_wheel_gives_a_library_that_works_as_users_expect(warm_cli, version):
    flags = "--cpu", "--wheel", googles_wheel(version), *RELEASE, "--suite", "capi"
    cells = warm_cli.cells("tf.libtensorflow", *flags)
    assert cases(cells["capi-cpu"]) == {"MatMul": "passed", "Conv2D": "passed"}
    assert cells["capi-cpu"]["notes"]["tensorflow"] == version

    def run(*argv):
        return subprocess.check_output(argv, cwd=warm_cli.cwd, text=True)

    run("tar", "-xf", cells["libtensorflow-cpu"]["archives"][0]["path"])
    assert "Apache License" in (warm_cli.cwd / "LICENSE").read_text()
    script = "import ctypes, sys; assert ctypes.CDLL(sys.argv[1]).TF_NewStatus()"
    for name in ("libtensorflow.so", "libtensorflow.so.2"):
        run("env", "LD_LIBRARY_PATH=lib", sys.executable, "-c", script, name)
    package = "env", "PKG_CONFIG_PATH=lib/pkgconfig", "pkg-config", "tensorflow"
    assert run(*package, "--modversion") == f"{version}\n"
    run("cc", CHECKS / "capi.c", *run(*package, "--cflags", "--libs").split(), "-lm")
    project = f"""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(TensorFlow 2.13 REQUIRED)
        add_executable(capi "{CHECKS / "capi.c"}")
        target_link_libraries(capi tensorflow::tensorflow m)
    """
    write(warm_cli.cwd / "CMakeLists.txt", project)
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={warm_cli.cwd}")
    run("cmake", "--build", "build")
    assert "check Conv2D: ok" in run("build/capi")
    shutil.rmtree(warm_cli.cwd)


def test_the_tarball_passes_capi(warm_cli):
    found = warm_cli.json("tf.libtensorflow", *RELEASE, "--suite", "audit,capi,capi-gpu")
    cells = {cell["id"].rpartition("/")[2]: cell for cell in found["cells"]}
    passed = dict.fromkeys(("audit", "libtensorflow", "capi"), "passed")
    assert outcomes(cells) == passed | {"capi-gpu": "unsupported"}
    assert "no MIOpen" in cells["capi-gpu"]["reason"]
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
    assert outcomes(cells) == {
        "libtensorflow": "passed",
        "rehearse": "unsupported",
        "capi": "passed",
    }
    assert "no MIOpen" in cells["rehearse"]["reason"]
    assert cases(cells["capi"]) == {"MatMul": "passed", "Conv2D": "passed"}
    (made,) = cells["libtensorflow"]["archives"]
    manifest = json.loads(Path(made["manifest"]).read_text())
    assert manifest["targets"] == ["gfx90a"] and "libMIOpen.so" in str(manifest["warnings"])
    Path(made["path"]).unlink()
