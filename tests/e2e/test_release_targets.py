"""The targets that `rocm.list` gives for Debian's rows, against the files of their rocBLAS."""

import pytest

from rocmports.binary import matching
from tests.support import write

PORT = "ports: [{id: blas, packages: {5.7-debian: [librocblas0]}, suites: {a: {run: ['true']}}}]"


@pytest.mark.parametrize(
    "row", [pytest.param("5.7-debian", marks=pytest.mark.extended), "6.4-debian", "7.2-debian"]
)
def test_a_row_lists_the_targets_for_which_its_rocblas_has_kernels(warm_cli, row):
    write(warm_cli.cwd / "rocm-ports.yaml", PORT)
    find = "find", "/usr/lib/x86_64-linux-gnu/rocblas", "-name", "*.hsaco"
    names = warm_cli("blas.exec", "--rocm", row, "--", *find).stdout
    listed = {each["name"]: each["targets"] for each in warm_cli.json("rocm.list")["releases"]}
    assert listed[row] == matching.ordered(matching.in_name(names))
