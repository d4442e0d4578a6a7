"""The audit finds the kernels that only trap in what each release's hipcc makes."""

import re
import shutil

import pytest

from tests.helpers.yaml_ports import cases
from tests.support import WORKSPACES

STUBS = ["stub_aborts", "stub_asserts", "stub_explains", "stub_refuses", "stub_traps"]


@pytest.mark.parametrize(
    ("row", "targets"),
    [
        ("7.2-debian", "gfx1100"),
        pytest.param("7.2-debian", "gfx942,gfx1201", marks=pytest.mark.extended),
        pytest.param("6.4-debian", "gfx90a,gfx1100", marks=pytest.mark.extended),
        pytest.param("5.7-debian", "gfx90a,gfx1030", marks=pytest.mark.extended),
    ],
)
def test_stubs_are_named_and_sound_kernels_are_not(warm_cli, row, targets):
    shutil.copytree(WORKSPACES / "stub-kernels", warm_cli.cwd, dirs_exist_ok=True)
    cells = warm_cli.json("stubs.test", "--rocm", row, "--gfx", targets, status=1)["cells"]
    assert len(cells) == len(targets.split(","))
    for cell in cells:
        assert [name for name, end in cases(cell).items() if end == "failed"] == ["kernel ^stub_"]
        log = (warm_cli.record()["folder"] / cell["log"]).read_text()
        assert re.findall(r"(?m)^  (s\w+)$", log) == [*STUBS, "stub_within_bounds", *STUBS]
