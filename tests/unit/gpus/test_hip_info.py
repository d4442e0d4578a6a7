"""hipInfo's list of GPUs, and the runtime's log on Windows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports import api
from rocmports.config.settings import Settings
from rocmports.gpus import evidence, kinds
from rocmports.gpus.detection import Machine
from rocmports.gpus.hip_info import Device, devices_in
from tests.helpers.gpu_use import first_kernel
from tests.support import stand_in_gpus, stand_in_rocm, write

TARGETS = st.sampled_from(["gfx1036", "gfx1100", "gfx1151", "gfx90c"])


@given(st.lists(st.builds(Device, TARGETS, st.booleans())), st.sampled_from(["", ":xnack-"]))
def test_each_device_is_read_in_order(devices, features):
    printed = "".join(
        f"\n{'-' * 80}\ndevice#{number:28}\nName:{'':29}AMD Radeon\n"
        f"isIntegrated:{int(each.integrated):22}\ngcnArchName:{'':22}{each.gfx}{features}\n"
        f"peers:\nnon-peers:{'':24}device#0 device#1 \n"
        for number, each in enumerate(devices)
    )
    assert devices_in(printed) == devices


@given(st.text())
def test_other_text_lists_no_device(text):
    assert devices_in(f"error: {text!r}") == []


def test_only_a_launch_of_the_programs_own_is_evidence(tmp_path):
    start = ":3:palvirtual.cpp :2785: 14461396656 us: "
    lines = [
        f"{start}!\tkernel : __amd_rocclr_fillBufferAligned",
        f"{start}Scratch size (9) exceeds max allowed (8) for kernel : _Z5largev",
    ]
    assert first_kernel(write(tmp_path / "log", "\n".join([*lines, ""]))) == ""
    lines.append(f"{start}!\tkernel : _Z5scalePi\r")
    assert first_kernel(write(tmp_path / "log", "\n".join([*lines, ""]))) == "_Z5scalePi"


def test_a_first_run_targets_the_gpu_that_rocm_lists_once_it_is_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in stand_in_gpus(tmp_path, "gfx1201").items():
        monkeypatch.setenv(name, str(value))
    answers = iter([Machine(is_provisional=True), kinds.machine(Settings())])
    monkeypatch.setattr(kinds, "machine", lambda settings: next(answers))
    suite = api.Suite(lambda job: [api.run_program(job, "true")])
    port = api.Port(id="app", offer=lambda release: api.Offer(prebuilt="x"), suites={"a": suite})
    run = api.run(port, rocm_path=stand_in_rocm(tmp_path / "rocm"), cache_dir=tmp_path / "cache")
    assert run.record.planned == [cell.id for cell in run.record.cells] == ["app/7.2.4/gfx1201/a"]
    assert run.status == 0


@pytest.mark.parametrize("folder", [r"C:\WINDOWS\SYSTEM32", r"C:\my build\bin"])
def test_a_run_on_the_drivers_runtime_gives_no_verdict(tmp_path, folder):
    with evidence.watching(tmp_path) as launches:
        (tmp_path / f"{evidence.LOG}_1").write_text(
            f":3:os_win32.cpp :700 : 1 us: HIP Library Path: {folder}\\amdhip64_7.dll\r\n"
            ":3:palvirtual.cpp :2785: 2 us: !\tkernel : scale\r\n"
        )
    verdict = api.Verdict(cases=[api.Case("one", "passed")])
    if "SYSTEM32" in folder:
        with pytest.raises(api.Infra, match=r"driver's HIP runtime, C:.*amdhip64_7.dll, and"):
            launches.record_in(verdict)
    else:
        launches.record_in(verdict)
        assert verdict.gpu_evidence == "the HIP runtime launched scale"
