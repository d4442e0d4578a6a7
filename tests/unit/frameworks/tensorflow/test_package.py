"""A wheel must not bring ROCm's libraries, which have to match the machine's."""

import zipfile

import pytest

from frameworks.tensorflow import package


@pytest.mark.parametrize(
    ("member", "outcome"),
    [
        ("tensorflow/libtensorflow_cc.so.2", "passed"),
        ("tensorflow/include/external/local_config_rocm/rocm/rocm/lib/librccl.so", "passed"),
        ("tensorflow/librccl.so.1", "failed"),
        ("tensorflow_rocm.libs/libamdhip64-0123abcd.so.6", "failed"),
    ],
)
def test_a_rocm_library_fails_a_wheel_unless_it_lies_among_the_headers(tmp_path, member, outcome):
    path = tmp_path / "tensorflow_rocm-2.13.0-cp311-cp311-manylinux2014_x86_64.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(member, "")
    (case,) = package._stage(path, tmp_path / "staged", None).cases
    assert (case.name, case.outcome) == ("no ROCm inside", outcome)
