"""Where each release's PyTorch is looked for, and which builds count as its own."""

import runpy

import pytest

from rocmports.recipes.pip import words_of
from rocmports.recipes.pytorch import place_for
from rocmports.rocm import locations, releases
from tests.support import REPOSITORY

is_for = runpy.run_path(str(REPOSITORY / "rocmports/recipes/pip_scripts/rocm_builds.py"))["is_for"]


@pytest.mark.parametrize(
    ("row", "url", "version"),
    [
        ("6.4", "repo.radeon.com/rocm/manylinux/rocm-rel-6.4.4/", "2.8.0+rocm6.4.4.gitc1404424"),
        ("7.14", "repo.amd.com/rocm/whl-multi-arch/", "3.7.0+git18f89f64.rocm7.14.1"),
        ("10.2-pip", "stable.repo.amd.com/rocm/whl-next/", "2.13.0+rocm10.2.0"),
        ("6.4-debian", "download.pytorch.org/whl/rocm6.4/", "2.9.1+rocm6.4"),
    ],
)
def test_a_releases_builds(row, url, version):
    release = releases.table({})[row]
    place = place_for(release, locations.package_index(release.version), ("gfx942",))
    assert place.url == f"https://{url}" and is_for(place.release, version)


@pytest.mark.parametrize("local", ["", "+cpu", "+cu128", "+rocm7.2.1", "+rocm7.2.40", "+rocm7.1"])
def test_other_builds_are_not_for_a_release(local):
    assert not is_for("7.2.4", f"2.9.1{local}")


def test_requirements_are_written_as_in_a_file():
    written = ["-r a b.txt", "--constraint=c.txt", "-r", "d.txt", "e.txt", "--pre", "f >= 1"]
    words = ["-r", "a b.txt", "--constraint", "c.txt", "-r", "d.txt", "-r", "e.txt", "--pre"]
    assert [*words_of(written)] == [*words, "f >= 1"]
