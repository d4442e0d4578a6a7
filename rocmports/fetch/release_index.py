"""Finds what a release's name stands for. `latest` and `nightly` come from AMD's indexes."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Infra
from rocmports.fetch.network import Network, NotFound
from rocmports.gpus import kinds
from rocmports.plan import channels
from rocmports.rocm import locations, releases, targets, versions
from rocmports.text import hide_credentials

STREAMS = {"latest": "stable", "nightly": "nightly"}
_ERAS = (locations.FIRST_STREAMS, locations.FIRST_MULTIARCH, releases.FIRST_THEROCK)


def versions_in(page: str, family: str, system: str = "linux") -> list[str]:
    """Return the versions of one family's tarballs on an index page, oldest first.

    The page has no links: a script holds the names. The -tests- siblings do not match.
    """
    pattern = rf"therock-dist-{system}-{re.escape(family)}-(\d[\w.+]{{1,100}}?)\.tar\.gz(?![\w.])"
    found = set(re.findall(pattern, unquote(page)))
    return sorted(filter(versions.is_version, found), key=versions.order)


def published(
    settings: Settings, stream: str, gfx: str, system: str = "linux", eras: Sequence[str] = _ERAS
) -> list[str]:
    """Return every version that `stream` (stable, nightly, ...) has for `gfx`, oldest first."""
    network = Network(settings)
    found: set[str] = set()
    for era in eras:
        folder = locations.tarball_folder(stream, era)
        try:
            page = network.page(folder)
        except NotFound:
            continue
        names = locations.family_names(targets.members(gfx)[0])
        listed = (version for name in names for version in versions_in(page, name, system))
        found.update(v for v in listed if locations.tarball_folder(stream, v) == folder)
    return sorted(found, key=versions.order)


def newest(settings: Settings, name: str, gfx: str, system: str = "linux") -> str:
    """Return the version that `latest` or `nightly` means now, and any other name as it is."""
    if name not in STREAMS:
        return name
    if settings.offline:
        raise BadInput(f"looking up {name} needs the network. With --offline, name a version.")
    for era in _ERAS:
        if found := published(settings, STREAMS[name], gfx, system, [era]):
            return found[-1]
    raise Infra(f"AMD's index lists no {name} {system} tarball for {gfx}. Name a version instead.")


def pinned(settings: Settings, default_gfx: str | None) -> Settings:
    """Return `settings` with the versions that `latest` and `nightly` in --rocm mean now."""
    if not STREAMS.keys() & settings.rocm:
        return settings
    usual = releases.GFX_ON_WINDOWS if settings.system == "windows" else releases.Release.gfx
    gfx = next(iter(settings.gfx), default_gfx or usual)
    return settings.but(
        rocm=[newest(settings, name, gfx, settings.system) for name in settings.rocm]
    )


def resolve(settings: Settings) -> dict[str, str]:
    if len(settings.rocm) > 1:
        raise BadInput("rocm.resolve takes one release. Run it once for each.")
    system, name = settings.system, next(iter(settings.rocm), releases.DEFAULT)
    named = settings.gfx or tuple(filter(None, [kinds.machine(settings).default_gfx]))
    name = newest(settings, name, next(iter(named), releases.Release.gfx), system)
    release = releases.lookup(name, releases.table(settings.sections))
    gfx = [
        target
        for word in named or [release.gfx]
        for target in channels.served(release, word, system)
    ]
    return {
        "version": release.version,
        "channel": release.channel,
        "url": hide_credentials(Network(settings).mirrored(channels.address(release, gfx, system))),
        "gfx": ",".join(gfx),
        "os": system,
    }
