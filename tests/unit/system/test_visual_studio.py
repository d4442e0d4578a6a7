"""Which of Microsoft's toolsets is used, and with which ROCm the newest ones are refused."""

import pytest

from rocmports.system import visual_studio
from tests.support import write


@pytest.mark.parametrize(
    ("toolsets", "chosen"),
    [
        (["18/14.51.36231", "2022/14.44.35207", "2022/14.9.1"], ("2022", "14.44.35207")),
        (["18/14.51.36231", "18/14.44.35207"], ("18", "14.44.35207")),
        (["18/14.51.36231", "2022/14.44 & echo", "2022/14.29.1"], ("18", "")),
    ],
)
def test_the_newest_toolset_that_suits_every_rocm_is_chosen(tmp_path, toolsets, chosen):
    for toolset in toolsets:
        write(tmp_path / toolset.replace("/", "/VC/Tools/MSVC/") / "lib/x64/msvcrt.lib")
    (tmp_path / "18/VC/Tools/MSVC/14.50.1").mkdir()  # What an update has left.
    home, toolset = visual_studio.choose([tmp_path / "18", tmp_path / "2022"])
    assert (home.name, toolset) == chosen


@pytest.mark.parametrize(
    ("toolset", "rocm", "clashes"),
    [("14.51.36231", "7.1", True), ("14.51.36231", "10.2.0", False), ("14.44.1", "6.4", False)],
)
def test_a_clash_names_its_remedy(monkeypatch, toolset, rocm, clashes):
    found = {"VCTOOLSINSTALLDIR": f"C:\\Visual Studio\\VC\\Tools\\MSVC\\{toolset}\\"}
    monkeypatch.setattr(visual_studio, "variables", lambda: found)
    assert ("Add the MSVC 14.44" in visual_studio.clash_with(rocm)) == clashes
