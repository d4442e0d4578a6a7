"""A trial of a bundle has an empty folder, and of the build only the inputs that it names."""

from tests.helpers.lone_bundle import EXPECTED, with_lone_port
from tests.support import Cli, outcomes, stand_in_rocm


def test_on_the_host(tmp_path):
    rocm = stand_in_rocm(tmp_path / "rocm")
    cli = Cli(tmp_path / "app", ROCMPORTS_CACHE_DIR=tmp_path / "cache", ROCMPORTS_ROCM_PATH=rocm)
    assert outcomes(with_lone_port(cli).cells("app.test", status=1)) == EXPECTED
    assert not list(tmp_path.glob("cache/builds/*/.*.aside"))
    assert outcomes(cli.cells("app.test", "--suite=as-built")) == {"as-built": "passed"}
