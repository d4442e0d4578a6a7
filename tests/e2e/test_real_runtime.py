"""What this tool assumes of the HIP runtime, asked of the real one on a virtual GPU."""

import re
import shlex

import pytest

from rocmports.gpus import hip_log
from rocmports.gpus.virtual import code_object, topology
from tests.helpers.gpu_use import first_kernel
from tests.helpers.rehearsal import ROWS, behaviours
from tests.support import stand_in_gpus

ROW = "7.2-debian"


def in_shell(cli, row, script, *flags):
    """Run a script beside the program, on virtual GPUs, and return what it prints."""
    behaviours(cli, row)
    place = f"--mount={cli.cwd}:/work", "--workdir=/work"
    argv = "trial.exec", "--rocm", row, "--gpu-policy=virtual", *place, *flags
    return cli(*argv, "--", "sh", "-c", script).stdout


def found(printed):
    return re.findall(r"^found (gfx\w+)", printed, re.M)


@pytest.mark.parametrize("row", ROWS)
def test_a_launch_is_evidence_and_copies_are_not(warm_cli, row):
    logging = shlex.join(f"{name}={value}" for name, value in hip_log.variables({}).items())
    each = f"{logging} {hip_log.FILE}=log-$word ./behaviours $word"
    in_shell(warm_cli, row, f"for word in copy launch; do {each}; done")
    copies, launches = (list(warm_cli.cwd.glob(f"log-{word}*")) for word in ("copy", "launch"))
    assert [*map(first_kernel, copies)] == [""]
    assert "answer" in first_kernel(*launches)


def test_masks_leave_the_gpus_that_the_runtime_sees(warm_cli, tmp_path):
    targets = ["gfx1030", "gfx1100", "gfx1101"]
    masks = [
        {"ROCR_VISIBLE_DEVICES": "2,0"},
        {"HIP_VISIBLE_DEVICES": "1"},
        {"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"},
        {"ROCR_VISIBLE_DEVICES": "0,7,1"},
        {"ROCR_VISIBLE_DEVICES": "-1"},
    ]
    lines = (" ".join(map("=".join, mask.items())) + " ./behaviours list" for mask in masks)
    printed = in_shell(warm_cli, ROW, "; echo ==; ".join(lines), f"--gfx={','.join(targets)}")
    topology.write(tmp_path / "machine", targets)
    for mask, theirs in zip(masks, printed.split("=="), strict=True):
        places = {
            "ROCMPORTS_SYSFS": tmp_path / "machine/sys",
            "ROCMPORTS_DEV": tmp_path / "machine/dev",
        }
        warm_cli.env = places | mask
        assert [gpu["gfx"] for gpu in warm_cli.json("rocm.gpus")["gpus"]] == found(theirs), mask


def test_a_bundles_launcher_hides_the_gpu_that_it_has_no_code_for(warm_cli):
    program = behaviours(warm_cli, ROW)
    warm_cli("bundle.make", program, "--rocm", ROW, "--name=bundle")
    script = "tar -xf dist/bundle.tar.gz -C /tmp && /tmp/bundle/bin/behaviours list launch"
    assert found(in_shell(warm_cli, ROW, script, "--gfx=gfx1036,gfx1100")) == ["gfx1100"]


def test_a_gpu_that_computes_nothing_fails_the_test_kernel(warm_cli, tmp_path):
    """A virtual GPU that is passed off as a real one gets no suite to pass."""
    behaviours(warm_cli, ROW)
    flags = "trial.test", "--rocm", ROW
    warm_cli(*flags, "--gpu-policy=virtual")
    env = warm_cli.json(*flags, "--gpu-policy=virtual", "--dry-run")["steps"][-1]["env"]
    disguise = [f"--env={name}={env[name]}" for name in ("LD_PRELOAD", "VGPU_ROOT")]
    warm_cli.env |= stand_in_gpus(tmp_path, "gfx1100", devices=True)
    cell = warm_cli.cells(*flags, *disguise, status=3)["launch"]
    assert cell["outcome"] == "infra" and "computed 0, not 1" in cell["reason"]


def test_the_test_kernel_names_each_target_as_the_compiler_does(warm_cli):
    for gfx in code_object.MACHINE_NUMBERS:
        (warm_cli.cwd / f"{gfx}.co").write_bytes(code_object.with_empty_kernel(gfx))
    script = "for file in *.co; do $(hipconfig --hipclangpath)/llvm-readelf -h $file; done"
    named = re.findall(r"Flags: +\w+, (gfx\w+)", in_shell(warm_cli, ROW, script))
    assert named == sorted(code_object.MACHINE_NUMBERS)
