"""Says where the builds of PyTorch for a ROCm release are published."""

from dataclasses import dataclass

from rocmports.rocm import locations, versions
from rocmports.rocm.releases import FIRST_THEROCK, Release

LIBRARIES = ("libtorch*.so", "libc10*.so", "libcaffe2_*.so", "libshm.so")
"""What an extension links, and finds loaded once torch is imported."""


@dataclass(frozen=True)
class Place:
    release: str
    """What the local version of such a build has after `+rocm`."""
    url: str
    is_index: bool
    """Whether `url` has a page for each package. If not, it lists all files."""
    targets: tuple[str, ...]


def place_for(release: Release, index: str, targets: tuple[str, ...]) -> Place:
    """`index` is the release's `Rocm.package_index`."""
    version = release.version
    if release.distribution:  # AMD builds nothing for these. PyTorch does, for each series.
        series = versions.series(version)
        return Place(series, f"https://download.pytorch.org/whl/rocm{series}/", True, targets)
    exact = versions.with_patch(version)
    if versions.at_least(version, locations.FIRST_MULTIARCH):
        return Place(exact, index, True, targets)
    if versions.at_least(version, FIRST_THEROCK):
        is_stable = locations.stream_of(version) == "stable"
        top = "repo.amd.com/rocm/whl" if is_stable else "rocm.nightlies.amd.com/v2"
        family = locations.family_of(targets[0], version)
        return Place(exact, f"https://{top}/{family}/", True, targets)
    folder = f"https://repo.radeon.com/rocm/manylinux/rocm-rel-{versions.trimmed(version)}/"
    return Place(exact, folder, False, targets)
