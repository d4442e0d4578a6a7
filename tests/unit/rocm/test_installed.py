"""Which files belong to an installed ROCm."""

from pathlib import PurePosixPath

import pytest

from rocmports.rocm import installed
from rocmports.system.root import Root


@pytest.mark.parametrize(
    ("path", "is_among"),
    [
        ("/usr/lib/x86_64-linux-gnu/librocblas.so.4", True),
        ("/store/librocfft.so.0", True),
        ("/usr/local/lib/librocblas.so.4", False),
        ("/usr/lib/python3/dist-packages/torch/lib/librocblas.so", False),
    ],
)
def test_a_copy_of_a_library_elsewhere_in_the_prefix_is_not_the_releases(tmp_path, path, is_among):
    (tmp_path / "usr/lib").mkdir(parents=True)
    (tmp_path / "usr/lib/librocfft.so.0").symlink_to("/store/librocfft.so.0")
    assert installed.is_among_libraries(Root(tmp_path), "/usr", PurePosixPath(path)) == is_among
