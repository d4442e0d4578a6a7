"""Small kernels and rocBLAS's matrix products give the CPU's results on each emulated family."""

import re

import pytest

from tests.helpers.emulator import troubles, with_checks_port

FAMILIES = ("gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx90a", "gfx942")
IN_ROCBLAS = {"6.4-debian": ("gfx1030", "gfx1100", "gfx90a"), "7.2-debian": FAMILIES}
BUILDS = {
    ("6.4-debian", "kernels"): FAMILIES,
    ("7.2-debian", "kernels"): FAMILIES,
    ("7.2-debian", "wave64"): ("gfx1100", "gfx1201"),
    ("7.2-debian", "generic"): ("gfx1030", "gfx1151", "gfx1201", "gfx942"),
}
GEMM_TYPES = 6


def run(cli, row, suite, targets, gfx, *flags):
    """One cell, of a build that is made once for all of `targets`."""
    chosen = f"--select=checks/{row}/{gfx}/{suite}", f"--gfx={','.join(targets)}"
    (cell,) = with_checks_port(cli).json("run", *chosen, *flags, status=None)["cells"]
    return cell


def groups_of(gfx, suite):
    """The groups of checks that apply to a target."""
    groups = {"basics", "expressions", "graphs", "streams", "cooperative"}
    if gfx != "gfx1030":
        groups.add("matrices")
    if gfx == "gfx1201" or (gfx == "gfx942" and suite != "generic"):
        groups.add("fp8")
    return groups


@pytest.mark.parametrize(
    ("row", "suite", "gfx"), [(*build, gfx) for build in BUILDS for gfx in BUILDS[build]]
)
def test_small_kernels_are_right(warm_cli, row, suite, gfx):
    cell = run(warm_cli, row, suite, BUILDS[row, suite], gfx, "--gpu-policy=emulated")
    assert not troubles(cell)
    assert {case["name"].partition("/")[0] for case in cell["cases"]} == groups_of(gfx, suite)


@pytest.mark.parametrize(
    ("row", "gfx"), [(row, gfx) for row in IN_ROCBLAS for gfx in IN_ROCBLAS[row]]
)
def test_gemms_are_right_and_raise_no_alarm(warm_cli, row, gfx):
    """7.2 serves every family, so the sanitizer watches that, and 6.4 runs without it."""
    flags = ["--gpu-policy=emulated", *(["--sanitize"] if row == "7.2-debian" else [])]
    cell = run(warm_cli, row, "gemm", IN_ROCBLAS[row], gfx, *flags)
    assert not troubles(cell)
    assert len(cell["cases"]) == GEMM_TYPES


@pytest.mark.parametrize("suite", ["kernels", "gemm"])
def test_every_check_fails_on_a_gpu_that_computes_nothing(warm_cli, suite):
    cell = run(warm_cli, "7.2-debian", suite, FAMILIES, "gfx1201", "--gpu-policy=virtual")
    log = (warm_cli.record()["folder"] / cell["log"]).read_text()
    checks = re.findall(r"(?m)^(\w+)/.+: (right|WRONG)$", log)
    assert {verdict for _, verdict in checks} == {"WRONG"}
    # A GPU that computes nothing may refuse a cooperative launch, which ends the program.
    expected = {"gemm"} if suite == "gemm" else groups_of("gfx1201", suite) - {"cooperative"}
    assert {group for group, _ in checks} >= expected
