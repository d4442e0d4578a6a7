"""The examples that are written in YAML, on real ROCm. Their GPUs are emulated."""

import shutil

import pytest

from tests.support import REPOSITORY, outcomes


def example(cli, name):
    shutil.copytree(REPOSITORY / "examples" / name, cli.cwd, dirs_exist_ok=True)
    return cli


def test_one_of_amds_gtest_programs(warm_cli):
    cells = example(warm_cli, "rocsolver").cells("rocsolver.test")
    assert outcomes(cells) == {"audit": "passed", "conjugate": "emulated"}
    assert len(cells["conjugate"]["cases"]) > 1 and cells["conjugate"]["gpu_evidence"]


@pytest.mark.extended
def test_a_python_package_with_a_hip_extension(warm_cli):
    cells = example(warm_cli, "hip-extension").cells("doubler.test", "--rocm=7.2-debian")
    assert outcomes(cells) == {
        **dict.fromkeys(("audit", "unit-py3.12", "unit-py3.13", "wheel"), "passed"),
        **dict.fromkeys(("gpu-py3.12", "gpu-py3.13"), "emulated"),
    }
    wheels = sorted(path.name for path in warm_cli.cwd.glob("dist/*.whl"))
    assert [name.split("-")[2] for name in wheels] == ["cp312", "cp313"]
    audit = "bundle.audit", f"dist/{wheels[0]}"
    assert warm_cli.json(*audit, "--gfx=gfx1100")["ok"]
    assert not warm_cli.json(*audit, "--gfx=gfx942", status=1)["ok"]
