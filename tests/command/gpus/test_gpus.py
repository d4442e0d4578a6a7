"""Detection from KFD topologies, leases, and the doctor. The GPUs are stand-ins."""

import subprocess
import sys

import pytest

from tests.helpers.gpus import HOLDER
from tests.support import eventually, stand_in_gpus, write


def detected(cli, *flags):
    answer = cli.json("rocm.gpus", *flags)
    return [gpu["render_node"][-3:] for gpu in answer["gpus"]], answer["default_gfx"]


def test_an_eight_gpu_server(cli, tmp_path):
    cli.env |= stand_in_gpus(tmp_path, *["gfx942"] * 8)
    nodes = tmp_path / "sys/class/kfd/kfd/topology/nodes"
    (nodes / "8").rename(nodes / "10")
    assert detected(cli) == ([str(minor) for minor in range(128, 136)], "gfx942")
    assert detected(cli, "--devices", "0,4-7")[0] == ["128", "132", "133", "134", "135"]
    assert "this machine has 8" in cli("rocm.gpus", "--devices", "8", status=2).stderr
    cli.env["ROCR_VISIBLE_DEVICES"] = "5,GPU-00000000000000a1"
    assert detected(cli)[0] == ["133", "129"]
    assert detected(cli, "--devices", "4-7")[0] == ["133"]
    cli.env["ROCR_VISIBLE_DEVICES"] = ""
    assert detected(cli) == ([], None)


@pytest.mark.parametrize(
    ("cards", "default"),
    [(["gfx1151"], "gfx1151"), (["gfx1036", "gfx1100"], "gfx1100"), (["gfx90a"], "gfx90a")],
)
def test_a_discrete_card_comes_before_an_integrated_one(cli, tmp_path, cards, default):
    cli.env["ROCMPORTS_SYSFS"] = stand_in_gpus(tmp_path, *cards)["ROCMPORTS_SYSFS"]
    assert cli.json("rocm.gpus")["gpus"][0]["render_node"] == "/dev/dri/renderD128"
    assert detected(cli)[1] == default
    assert f"/{default}/" in cli.json("whisper.image", "--dry-run")["cells"][0]["id"]


def test_an_override_changes_the_presented_target(cli, tmp_path):
    cli.env |= stand_in_gpus(tmp_path, "gfx1031") | {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    assert detected(cli)[1] == "gfx1030"
    cli.env["HSA_OVERRIDE_GFX_VERSION"] = "gfx1030"
    assert "such as 10.3.0" in cli("rocm.gpus", status=2).stderr


def test_a_run_names_the_gpu_behind_an_override(toy, tmp_path):
    toy.env |= stand_in_gpus(tmp_path, "gfx1031") | {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    said = "gfx1031, shown as gfx1030 by HSA_OVERRIDE_GFX_VERSION=10.3.0"
    assert said in toy("toy.test", "--dry-run").text
    assert toy.json("rocm.gpus")["gpus"][0]["overridden_gfx"] == "gfx1031"


@pytest.mark.parametrize(
    ("gfx", "override", "default"),
    [
        ("gfx90c", "9.0.0", "gfx900"),
        ("gfx942", "9.0.0", "gfx942"),
        ("gfx1201", "10.3.0", "gfx1201"),
    ],
)
def test_an_override_in_env_counts_within_a_generation(toy, tmp_path, gfx, override, default):
    toy.env |= stand_in_gpus(tmp_path, gfx)
    plan = toy.json("toy.test", "--dry-run", f"--env=HSA_OVERRIDE_GFX_VERSION={override}")
    assert {cell["id"].split("/")[2] for cell in plan["cells"]} == {default}


def test_an_override_across_generations_fails_the_doctor_and_gets_no_tests(toy, tmp_path):
    toy.env |= stand_in_gpus(tmp_path, "gfx1201") | {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    said = "gfx1201, shown as gfx1030 by HSA_OVERRIDE_GFX_VERSION=10.3.0"
    checks = {check["name"]: check for check in toy.json("doctor", "--offline", status=3)["checks"]}
    assert checks["gpus"]["status"] == "failed" and said in checks["gpus"]["detail"]
    assert said in toy("rocm.gpus").text
    cell = toy.cells("toy.test")["gpu"]
    assert (cell["id"], cell["outcome"]) == ("toy/7.2.4/gfx1201/gpu", "not-run")
    assert said in cell["reason"]


@pytest.mark.parametrize(("device", "gfx"), [(0x6860, "gfx900"), (0x740F, "gfx90a"), (0x1234, "")])
def test_an_old_kernel_gives_only_the_id_of_the_device(cli, tmp_path, device, gfx):
    cli.env |= stand_in_gpus(tmp_path, "gfx942", "gfx942")
    nodes = tmp_path / "sys/class/kfd/kfd/topology/nodes"
    write(nodes / "0/properties", "cpu_cores_count 20\ndevice_id 0\ndrm_render_minor 0\n")
    for node in (1, 2):
        facts = f"simd_count 256\ndevice_id {device}\ndrm_render_minor {127 + node}\n"
        write(nodes / f"{node}/properties", facts)
    assert [gpu["gfx"] for gpu in cli.json("rocm.gpus")["gpus"]] == [gfx, gfx]


def test_an_override_leases_the_card_and_not_the_integrated_gpu(toy, tmp_path):
    toy.env |= stand_in_gpus(tmp_path, "gfx1036", "gfx1102")
    toy.env["HSA_OVERRIDE_GFX_VERSION"] = "11.0.0"
    script = "echo case $ROCR_VISIBLE_DEVICES passed; echo evidence"
    cell = toy.cells("toy.test", "--suite=gpu", "--script", script)["gpu"]
    assert (cell["id"], cell["cases"][0]["name"]) == ("toy/7.2.4/gfx1100/gpu", "1")


def test_only_gpus_that_were_passed_in_are_numbered(cli, tmp_path):
    cli.env |= stand_in_gpus(tmp_path, "gfx942", "gfx942") | {"ROCR_VISIBLE_DEVICES": "0"}
    (tmp_path / "dev/dri/renderD128").unlink()
    assert detected(cli)[0] == ["129"]


def test_wsl(cli, tmp_path):
    cli.env |= stand_in_gpus(tmp_path)
    write(tmp_path / "dev/dxg")
    assert detected(cli) == (["dxg"], None)


def test_waiting_for_a_gpu_ends_at_gpu_wait(toy, tmp_path):
    toy.env |= stand_in_gpus(tmp_path, "gfx942")
    journal = write(tmp_path / "journal")
    with toy.start("-c", HOLDER, journal, program=[sys.executable], stdin=subprocess.PIPE):
        eventually(journal.read_text)
        cell = toy.cells("toy.test", "--suite", "gpu", "--gpu-wait", "0.2", status=3)["gpu"]
    assert "--gpu-wait" in cell["reason"]


def checks(toy, *flags, **more):
    return {
        check["name"]: check for check in toy.json("doctor", "--offline", *flags, **more)["checks"]
    }


def test_the_doctor_names_the_tools_without_which_the_host_builds_slowly(toy, tmp_path):
    toy.env["PATH"] = str(tmp_path / "tools")
    found = checks(toy)
    assert "compiles every file" in found["ccache"]["detail"]
    assert "every run builds again" in found["strace"]["detail"]
    for name in ("ccache", "strace"):
        write(tmp_path / "tools" / name, "#!/bin/sh\n", executable=True)
    assert not checks(toy).keys() & {"ccache", "strace"}


def test_the_doctor_gives_remedies(toy, tmp_path):
    toy.env["https_proxy"] = "http://me:sesame@127.0.0.1:1"
    found = checks(toy)
    assert {*found} - {"ccache", "strace"} == {
        *(
            "engine",
            "driver",
            "gpus",
            "permissions",
            "kernel",
            "disk",
            "memory",
            "proxy",
            "channels",
        )
    }
    assert found["proxy"]["detail"] == "https_proxy=127.0.0.1:1"
    found = checks(toy, "--gpu-policy", "required", "--min-free", "1000T", status=3)
    assert "modprobe" in found["driver"]["remedy"] and "runner.clean" in found["disk"]["remedy"]
    toy.env |= stand_in_gpus(tmp_path, "gfx942", "gfx942")
    assert checks(toy)["kernel"]["status"] == "ok"
    hipcc = tmp_path / "rocm/bin/hipcc"
    hipcc.write_text(hipcc.read_text().replace("BROKEN_GPU:-", "BROKEN_GPU:-1"))
    assert "GPU 1 failed" in checks(toy, status=3)["kernel"]["detail"]
