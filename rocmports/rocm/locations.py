"""Where AMD publishes each release, and where Debian keeps its packages."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from rocmports.errors import Unsupported
from rocmports.rocm import targets, versions

APT = "https://repo.radeon.com/rocm/apt"
APT_KEY = "https://repo.radeon.com/rocm/rocm.gpg.key"
DEBIAN = "http://deb.debian.org/debian"
DEBIAN_SNAPSHOTS = "http://snapshot.debian.org/archive/debian"
MULTIARCH = "multiarch"
FIRST_MULTIARCH = "7.14"
FIRST_STREAMS = "10.0"
# A family's present name: the release that brought it, and its name before.
_RENAMED = {
    "gfx110X-all": ("7.11", "gfx110X-dgpu"),
    "gfx103X-all": ("7.13", "gfx103X-dgpu"),
    **dict.fromkeys(("gfx906", "gfx908", "gfx90a"), ("7.12", "gfx90X-dcgpu")),
}
_PUBLISHED_AS = {"7.9.0": "7.9.0rc1"}
_LAST_NIGHT_ON_OLDER_HOST = "20260822"
_FIRST_MOVED_CANDIDATE = "10.1"
_OLDER_HOSTS = {
    "stable": "repo.amd.com/rocm",
    "rc": "rocm.prereleases.amd.com",
    "nightly": "rocm.nightlies.amd.com",
    "bkc": "rocm.nightlies.amd.com",
    "dev": "rocm.devreleases.amd.com",
}


def stream_of(version: str) -> str:
    """Return stable, rc, nightly, bkc or dev. Early nightlies were numbered rcYYYYMMDD."""
    if ".dev" in version:
        return "dev"
    if "+bkc" in version:
        return "bkc"
    if re.search(r"a\d|rc\d{8}", version):
        return "nightly"
    return "rc" if "rc" in version else "stable"


def _has_moved(stream: str, version: str) -> bool:
    """Return whether a version is on STREAM.repo.amd.com, and not on one of the older hosts."""
    if (night := re.search(r"a(\d{8})$", version)) and night[1] <= _LAST_NIGHT_ON_OLDER_HOST:
        return False
    return versions.at_least(version, _FIRST_MOVED_CANDIDATE if stream == "rc" else FIRST_STREAMS)


def tarball_folder(stream: str, version: str) -> str:
    if _has_moved(stream, version):
        return f"https://{stream}.repo.amd.com/rocm/core/tarball/"
    multi = "-multi-arch" if versions.at_least(version, FIRST_MULTIARCH) else ""
    return f"https://{_OLDER_HOSTS[stream]}/tarball{multi}/"


def package_index(version: str) -> str:
    """Return the Python package index that has a version's wheels, and PyTorch's for it."""
    if _has_moved(stream := stream_of(version), version):
        return f"https://{stream}.repo.amd.com/rocm/whl-next/"
    return f"https://{_OLDER_HOSTS[stream]}/whl-multi-arch/"


def python_packages(version: str, gfx: Sequence[str], system: str) -> dict[str, str]:
    """Return the packages of `rocm[libraries,devel,device-GFX]`, each with its file's pattern."""
    number = re.escape(versions.with_patch(version))
    platform = "win_amd64" if system == "windows" else r"[\w.]*linux\w*_x86_64"
    parts = ["core", "libraries", "devel", *(f"device-{target}" for target in sorted(gfx))]
    wheels = {
        f"rocm-sdk-{part}": rf"rocm_sdk_{part.replace('-', '_')}-{number}-py3-none-{platform}\.whl"
        for part in parts
    }
    return {"rocm": rf"rocm-{number}(\.tar\.gz|-py3-none-any\.whl)", **wheels}


def family_names(gfx: str) -> set[str]:
    """Return every name that the family of `gfx` has had."""
    name = targets.TARGETS[gfx].tarball
    return {name, _RENAMED.get(name, ("", name))[1]}


def family_of(gfx: str, version: str) -> str:
    name = targets.TARGETS[gfx].tarball
    since, before = _RENAMED.get(name, ("0", name))
    return name if versions.at_least(version, since) else before


def tarball_family(version: str, gfx: Sequence[str]) -> str:
    """Return the family of the one tarball that serves all of `gfx`."""
    families = {family_of(target, version) for target in gfx}
    if len(families) > 1 and not versions.at_least(version, FIRST_MULTIARCH):
        raise Unsupported(
            f"ROCm {version} has one tarball per family. "
            f"Name one family, or use {FIRST_MULTIARCH} or later."
        )
    return families.pop() if len(families) == 1 else MULTIARCH


def tarball(version: str, gfx: Sequence[str], system: str, folder: str = "") -> str:
    """Return the address of the tarball that serves `gfx`, in `folder` or else in AMD's."""
    folder = folder or tarball_folder(stream_of(version), version)
    version = versions.with_patch(version)
    number = _PUBLISHED_AS.get(version, version)
    name = f"therock-dist-{system}-{tarball_family(version, gfx)}-{number}.tar.gz"
    return f"{folder.rstrip('/')}/{quote(name)}"
