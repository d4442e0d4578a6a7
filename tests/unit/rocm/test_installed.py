"""Which files belong to an installed ROCm."""

from pathlib import PurePosixPath

import pytest

from rocmports.errors import Infra
from rocmports.plan.release_choice import found_in
from rocmports.rocm import installed
from rocmports.system.root import Root
from tests.support import write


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


def test_links_to_a_distributions_rocm_do_not_pass_for_amds(tmp_path):
    write(tmp_path / "var/lib/dpkg/status", "Package: libamdhip64-dev\nVersion: 7.2.4-1\n")
    write(tmp_path / "opt/rocm/.info/version", "7.2.4-0\n")
    (tmp_path / "opt/rocm/include").mkdir()
    (tmp_path / "opt/rocm/include/hip").symlink_to("/usr/include/hip")
    root = Root(tmp_path)
    assert installed.find(root, installed.USUAL_PREFIXES) == "/usr"
    assert found_in(root, "/opt/rocm").name == "7.2-debian"
    with pytest.raises(Infra, match="only links to the distribution's ROCm"):
        installed.version_in(root, "/opt/rocm")
