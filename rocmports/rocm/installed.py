"""Reads which ROCm an environment really holds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from rocmports.errors import Infra
from rocmports.system.root import Root

DISTRIBUTION_PREFIX = "/usr"
"""Where a distribution installs its ROCm. AMD never installs there."""
USUAL_PREFIXES = ("/opt/rocm", DISTRIBUTION_PREFIX)
DEBIANS_PROGRAMS = "libexec/rocm"
"""Where Debian keeps ROCm's own tests and benchmarks, from the prefix."""
_FOLDERS = ("lib", "lib64", "bin", DEBIANS_PROGRAMS)
_NUMBER = r"(\d+\.\d+(?:\.\d+)?)"
_PLACES = (
    ("{}/.info/version", _NUMBER),
    ("{}/core/.info/version", _NUMBER),
    ("{}/share/therock/therock_manifest.json", rf'"rocm_version":\s*"{_NUMBER}'),
)
_HIP_HEADER = (
    "{}/include/hip/hip_version.h",
    r"HIP_VERSION_MAJOR (\d+)\s+#define HIP_VERSION_MINOR (\d+)",
)
# A distribution has no ROCm version of its own; HIP's stands for it. AMD's HIP is numbered apart.
_DISTRIBUTION_PLACES = (
    ("/var/lib/dpkg/status", rf"Package: libamdhip64-dev\n(?:.+\n)*?Version: (?:\d+:)?{_NUMBER}"),
    _HIP_HEADER,
)


def is_distribution(prefix: str) -> bool:
    """Return whether the ROCm in `prefix` is a distribution's, and not AMD's."""
    return prefix == DISTRIBUTION_PREFIX


def is_among_libraries(root: Root, prefix: str, path: PurePosixPath, soname: str = "") -> bool:
    """Tell whether a file lies with the libraries of the ROCm in `prefix`, or is linked from there.

    A wheel that is installed there has copies of its own.
    """
    real = root.real(path)
    for folder in (root.real(f"{prefix}/{name}") for name in _FOLDERS):
        if real.is_relative_to(folder):
            return "-packages/" not in str(real.relative_to(folder))
        if real in (root.real(folder / name) for name in (soname or path.name, real.name)):
            return True
    return False


def snapshot_in(root: Root) -> str:
    """Return the snapshot of Debian's archive that an image has turned to, or an empty string."""
    path = root.open("/etc/rocmports/snapshot")  # docker/debian/keep-rocm-version.sh writes it.
    return path.read_text(errors="replace").strip() if path.is_file() else ""


def find(root: Root, prefixes: Iterable[str]) -> str:
    """Return the first of `prefixes` that holds a ROCm, or an empty string."""
    for prefix in prefixes:
        with suppress(Infra):
            version_in(root, prefix)
            return prefix
    return ""


def own_prefix(root: Root, prefix: str) -> str:
    """Return `prefix`, or the distribution's if this one only links to the ROCm there."""
    headers = root.real(f"{prefix}/include/hip")
    is_linked = headers == PurePosixPath(DISTRIBUTION_PREFIX, "include/hip")
    return DISTRIBUTION_PREFIX if is_linked else prefix


def version_in(root: Root, prefix: str) -> str:
    if own_prefix(root, prefix) != prefix:
        raise Infra(
            f"{prefix} only links to the distribution's ROCm in {DISTRIBUTION_PREFIX}. "
            "Name that as a release such as 7.2-debian."
        )
    places = [*(_DISTRIBUTION_PLACES if is_distribution(prefix) else _PLACES)]
    if root.open(f"{prefix}/bin/clang.exe").is_file():  # The HIP SDK for Windows is named by HIP.
        places.append(_HIP_HEADER)
    for place, pattern in places:
        path = root.open(place.format(prefix))
        if path.is_file() and (match := re.search(pattern, path.read_text(errors="replace"))):
            return ".".join(match.groups())
    raise Infra(
        f"found no ROCm in {prefix}. Install it there, name its folder with --rocm-path, "
        "or use a release that is built in a container."
    )
