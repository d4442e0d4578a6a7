"""Seeded samples of AMD's own tests of rocBLAS and rocPRIM, as Debian builds them."""

import pytest

from conformance import results
from conformance.port import LAUNCHED, RESULTS
from tests.helpers.emulator import troubles
from tests.support import write

PERCENT = {"rocblas": 15, "rocprim": 40}
LEAST_WITH_KERNELS = {"rocblas": 25, "rocprim": 6}
TEXTURES = "^test_texture_cache_iterator/"
"""The emulator has no textures."""
MISCOMPILED = "^test_device_(partition|select|unique)"
"""Debian's clang 21 appears to miscompile rocPRIM's partition for gfx1100, which these use."""
LEFT_OUT = {"gfx90a": TEXTURES, "gfx1100": f"{TEXTURES}|{MISCOMPILED}"}


def run(cli, library, gfx, policy):
    write(cli.cwd / "rocm-ports.yaml", "ports: [conformance.port]")
    flags = [f"--select=libraries/6.4-debian/{gfx}/{library}", f"--gfx={gfx}"]
    flags += [f"--gpu-policy={policy}", f"--percent={PERCENT[library]}", "--test-limit=3"]
    flags.append(f"--leave-out={LEFT_OUT[gfx]}")
    (cell,) = cli.json("libraries.test", *flags, status=None)["cells"]
    return cell


@pytest.mark.parametrize("gfx", ["gfx1100", "gfx90a"])
@pytest.mark.parametrize("library", PERCENT)
def test_a_sample_passes(warm_cli, library, gfx):
    cell = run(warm_cli, library, gfx, "emulated")
    assert not troubles(cell)
    assert int(cell["notes"][LAUNCHED]) >= LEAST_WITH_KERNELS[library]


@pytest.mark.parametrize("library", PERCENT)
def test_the_same_sample_fails_on_a_gpu_that_computes_nothing(warm_cli, library):
    run(warm_cli, library, "gfx90a", "virtual")
    (path,) = warm_cli.record()["folder"].rglob(RESULTS)
    outcomes = [result.outcome for result in results.read(path) if result.launches]
    # Not all of them: with a factor of 0 or 1, a kernel may rightly change nothing.
    assert outcomes.count("failed") >= max(LEAST_WITH_KERNELS[library], 0.7 * len(outcomes))
