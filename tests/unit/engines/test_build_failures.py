"""What is said of a package that apt does not know."""

import pytest

from rocmports.engines.build_failures import known_cause


@pytest.mark.parametrize(
    ("log", "name", "remedy"),
    [
        (
            "E: Unable to locate package rocfft-dev\n",
            "rocfft-dev",
            "write `rocfft` for rocfft-dev.",
        ),
        (
            "#7 1.2 E: Unable to locate package rocthust\n" * 2,
            "rocthust",
            "`rocthrust` for rocthust.",
        ),
        ("E: Package 'libnope-dev' has no installation candidate", "libnope-dev", "`packages`."),
        ("E: Version '9' for 'git' was not found", "git=9", "or in the port's `packages`."),
    ],
)
def test_the_package_is_named_once_with_a_remedy(log, name, remedy):
    error = known_cause("tag", log, is_ports=True)
    assert error.status == 2
    assert f"have no {name}. " in str(error) and str(error).endswith(remedy)


def test_a_releases_own_package_is_not_the_ports_fault():
    error = known_cause("tag", "E: Unable to locate package hipcc")
    assert error.status == 3 and "have no hipcc. Check the release's" in str(error)
