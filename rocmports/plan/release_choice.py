"""Chooses the release that a run uses, from --rocm, --image, --rocm-path and --engine."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Unsupported
from rocmports.plan import channels, environment
from rocmports.rocm import versions
from rocmports.rocm.installed import DISTRIBUTION_PREFIX, is_distribution, own_prefix, version_in
from rocmports.rocm.releases import (
    DEFAULT,
    DEFAULT_ON_WINDOWS,
    GFX_ON_WINDOWS,
    Release,
    lookup,
    table,
)
from rocmports.rocm.targets import TARGETS, members
from rocmports.system.operating import native
from rocmports.system.root import Root


def choose_release(name: str | None, settings: Settings, rows: Mapping[str, Release]) -> Release:
    """Return the release called `name`, or the default, on the channel that the settings imply."""
    if settings.system == "windows":
        release = _on_windows(name, settings, rows)
        served = all(TARGETS[gfx].windows for gfx in members(release.gfx))
        return release if served else replace(release, gfx=GFX_ON_WINDOWS)
    if settings.image and (settings.rocm_path or settings.engine == "host"):
        raise BadInput("--image needs a container, but the host was asked for. Leave one out.")
    if settings.rocm_path and settings.engine not in ("auto", "host"):
        raise BadInput(f"--rocm-path is the host's ROCm. Leave out --engine {settings.engine}.")
    if path := settings.rocm_path or os.environ.get("ROCM_PATH"):
        path = own_prefix(Root(), str(path))
    if name is None and (settings.rocm_path or settings.engine == "host"):
        return found_in(Root(), str(path or Release.prefix))
    if name and name not in rows and name.endswith("-debian"):  # A distribution that has no row.
        if is_distribution(str(path)):
            rows = {(found := found_in(Root(), str(path))).name: found}
        elif settings.image and versions.is_version(version := name.removesuffix("-debian")):
            row = Release(name=name, channel="image", version=version, prefix=DISTRIBUTION_PREFIX)
            rows = {name: row}
    release = lookup(name or DEFAULT, rows)
    stated = _stated_version(release)
    if settings.image:
        return replace(release, channel="image", base=settings.image, version=stated, packages=())
    if settings.rocm_path or (
        settings.engine == "host" and not channels.of(release).unpacks_on_host
    ):
        path = release.prefix if release.distribution and not settings.rocm_path else path
        return replace(
            release, channel="installed", version=stated, prefix=str(path or release.prefix)
        )
    return release


def _stated_version(release: Release) -> str:
    """Return the version that the user's own ROCm must have: 7.2 admits any patch level."""
    return release.name if versions.is_version(release.name) else release.version


def _on_windows(name: str | None, settings: Settings, rows: Mapping[str, Release]) -> Release:
    """A release from before the tarballs is the HIP SDK of that version, where AMD installs it."""
    if settings.image or settings.engine not in ("auto", "host"):
        raise Unsupported(
            f"{environment.NO_CONTAINERS}. Leave out --engine and --image, or use WSL."
        )
    sdk = os.environ.get("HIP_PATH") if native.NAME == "windows" else None
    if name is None and (path := settings.rocm_path or sdk):
        return found_in(Root(), Path(path).as_posix())
    release = lookup(name or DEFAULT_ON_WINDOWS, rows)
    if not settings.rocm_path and release.channel != "amd-apt":
        return release
    series = versions.series(release.version)
    usual = Path(os.environ.get("PROGRAMFILES", "C:/Program Files"), "AMD/ROCm", series)
    path = settings.rocm_path or os.environ.get(f"HIP_PATH_{series.replace('.', '')}") or usual
    stated = _stated_version(release)
    return replace(release, channel="installed", version=stated, prefix=Path(path).as_posix())


def found_in(root: Root, prefix: str) -> Release:
    """Return the release that is installed in `prefix`."""
    prefix = own_prefix(root, prefix)
    version = version_in(root, prefix)
    name = f"{versions.series(version)}-debian" if is_distribution(prefix) else version
    return Release(name=name, channel="installed", version=version, prefix=prefix)


def first_release(settings: Settings) -> Release:
    """Return the first release that --rocm names, or the default one."""
    return choose_release(next(iter(settings.rocm), None), settings, table(settings.sections))
