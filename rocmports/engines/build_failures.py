"""Tells from the log of an image's failed build what the user must do."""

import re
from difflib import get_close_matches

from rocmports.errors import BadInput, Error, Infra
from rocmports.rocm import libraries

_NO_PACKAGE = re.compile(
    r"E(?:rror)?: (?:Unable to locate package (\S+)"
    r"|Package '(\S+)' has no installation candidate"
    r"|Version '(\S+)' for '(\S+)' was not found)"
)
_CAUSES = {
    r"NO_PUBKEY|is not signed|Missing key|EXPKEYSIG|BADSIG": (
        "a repository is not signed by the expected key. Check the key's address and --mirror."
    ),
    r"No space left on device": "the engine's disk is full. Run `rocm-ports runner.clean`.",
    r"Certificate verification failed|CERTIFICATE_VERIFY_FAILED": (
        "a certificate is not trusted. Name its authority with --ca-bundle."
    ),
    r"(?s)Using \S+/archive/debian/.*Failed to fetch": (
        "Debian's archive no longer has this ROCm, and its snapshot could not be read. "
        "Try again later, or pass --mirror snapshot.debian.org=URL."
    ),
    r"Failed to fetch|Could not resolve|does not have a Release file": (
        "a repository could not be read. Check the version, the network and --mirror."
    ),
}
"""What a failed build's log may hold, and what to tell the user then."""


def known_cause(tag: str, log: str, *, is_ports: bool = False) -> Error | None:
    """Return the error that the log of the image `tag` calls for. It may be a port's own layer."""
    named = ("=".join(filter(None, reversed(groups))) for groups in _NO_PACKAGE.findall(log))
    if absent := list(dict.fromkeys(named)):
        lack = f"this release's apt repositories have no {' and no '.join(absent)}."
        if is_ports:
            return BadInput(f"{lack} {_correction(absent)}")
        return Infra(f"could not build {tag}: {lack} Check the release's `packages`.")
    cause = next((cause for pattern, cause in _CAUSES.items() if re.search(pattern, log)), "")
    return Infra(f"could not build {tag}: {cause}") if cause else None


def _correction(absent: list[str]) -> str:
    changes = [f"`{meant}` for {name}" for name in absent if (meant := _library_meant(name))]
    if not changes:
        return "Correct the name in --packages, or in the port's `packages`."
    return f"In --packages or the port's `packages`, write {' and '.join(changes)}."


def _library_meant(name: str) -> str:
    """A name may be another channel's package of one of ROCm's libraries, or a slip in its name."""
    for each in libraries.table():
        if any(name in packages for packages in each.packages.values()):
            return each.name
    names = [each.name for each in libraries.table()]
    return "".join(get_close_matches(name.lower(), names, n=1, cutoff=0.85))
