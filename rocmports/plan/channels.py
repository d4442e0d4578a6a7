"""The channels by which ROCm arrives: apt, tarballs, wheels, Debian, a user's image and the host.

A new channel needs a class here, a row in `CHANNELS`, its name in `releases.CHANNEL_NAMES`, and
docker/NAME.Dockerfile.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from rocmports.archive.extract import extract
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Infra, Unsupported
from rocmports.plan.steps import (
    DOCKER,
    Arg,
    Call,
    Download,
    Image,
    Layer,
    Runtime,
    Step,
    content,
    download,
    join,
)
from rocmports.rocm import locations, versions
from rocmports.rocm.releases import FIRST_THEROCK, Release
from rocmports.rocm.targets import TARGETS, check_served, members
from rocmports.system import files
from rocmports.text import slug

_APT_PACKAGES = ("rocm-dev", "hipblas-dev", "rocblas-dev", "rocm-cmake")
_SYSTEM_LIBRARIES = "lib/rocm_sysdeps/lib"
"""Where a tarball keeps its own copies of libraries such as libdrm and libnuma."""
_TARBALL_LIBRARIES = ("lib", _SYSTEM_LIBRARIES, "lib/llvm/lib")
_DEVICE_LIBRARIES = "lib/llvm/amdgcn/bitcode"
_OPT_ROCM = {"opt-rocm.sh": DOCKER / "debian/opt-rocm.sh"}
_INSTALL_WHEELS = Path(__file__).with_name("install_wheels.py")


@dataclass(frozen=True, kw_only=True)
class LayerInputs:
    """What a channel's Dockerfile, docker/CHANNEL.Dockerfile, is given. See `Layer`."""

    args: Mapping[str, str]
    context: Mapping[str, Path | Step] = field(default_factory=dict)
    urls: tuple[str, ...] = ()


class Channel(Protocol):
    """One way in which ROCm arrives. A channel inherits from this and overrides what differs."""

    base_holds_rocm: bool = False
    """Whether the image that a row starts from has ROCm in it already."""
    host_only: bool = False
    """Whether its ROCm is the host's own, so that it makes no image."""
    unpacks_on_host: bool = False
    """Whether it can supply its own ROCm to --engine host, through `unpack`."""
    has_windows: bool = False

    def address(self, release: Release, targets: Sequence[str], system: str) -> str:
        """Return where ROCm comes from: a repository, a tarball, an index, an image or a folder."""

    def layer(self, release: Release, targets: Sequence[str], settings: Settings) -> LayerInputs:
        """Return the inputs of the layer that puts ROCm in an image."""

    def check_target(self, release: Release, gfx: str) -> None:
        """Raise `Unsupported` if the release is known not to serve `gfx`."""
        return

    def group(self, release: Release, gfx: str) -> str:
        """Return a name that is equal for the targets that one installation of ROCm serves."""
        return ""

    def unpack(self, release: Release, targets: Sequence[str], settings: Settings) -> Step | None:
        """Return the step whose output is ROCm's folder on the host, if there is such a step."""
        return None

    def library_folders(self, release: Release) -> Sequence[str]:
        """Return the folders below the prefix that must be on the host's library path."""
        return ("lib",)

    def compiler_folder(self, release: Release) -> str:
        """Return the folder below the prefix that holds clang on Windows."""
        return "lib/llvm/bin"

    def variables(self, prefix: Arg) -> Mapping[str, Arg]:
        """Return the variables that its ROCm needs, beside those that every ROCm needs."""
        return {}


class AmdApt(Channel):
    """AMD's signed apt repository."""

    def address(self, release: Release, targets: Sequence[str], system: str) -> str:
        return release.url or f"{locations.APT}/{versions.trimmed(release.version)}"

    def layer(self, release: Release, targets: Sequence[str], settings: Settings) -> LayerInputs:
        repository = self.address(release, targets, "linux")
        return LayerInputs(
            args={
                "PACKAGES": " ".join(release.packages or _APT_PACKAGES),
                "REPOSITORY": repository,
                "TARGETS": " ".join(targets),
            },
            context={"rocm.asc": download(settings, release.key or locations.APT_KEY)},
            urls=(repository,),
        )

    def check_target(self, release: Release, gfx: str) -> None:
        check_served(gfx, release.version, TARGETS[gfx].first_apt)


class TheRock(Channel):
    """AMD's tarballs, one for each family of GPUs."""

    unpacks_on_host = True
    has_windows = True

    def address(self, release: Release, targets: Sequence[str], system: str) -> str:
        return locations.tarball(release.version, targets, system, release.url)

    def _tarball(self, release: Release, targets: Sequence[str], settings: Settings) -> Download:
        return download(settings, self.address(release, targets, settings.system))

    def layer(self, release: Release, targets: Sequence[str], settings: Settings) -> LayerInputs:
        return LayerInputs(
            args={"PACKAGES": " ".join(release.packages)},
            context={"rocm.tar.gz": self._tarball(release, targets, settings)},
        )

    def check_target(self, release: Release, gfx: str) -> None:
        first = TARGETS[gfx].first_therock
        if locations.stream_of(release.version) not in ("stable", "rc"):
            first = TARGETS[gfx].first_nightly or first
        check_served(gfx, release.version, first)

    def group(self, release: Release, gfx: str) -> str:
        if versions.at_least(release.version, locations.FIRST_MULTIARCH):
            return locations.MULTIARCH
        return TARGETS[gfx].tarball

    def unpack(self, release: Release, targets: Sequence[str], settings: Settings) -> Step:
        tarball = self._tarball(release, targets, settings)
        folder = _folder_on_host(release, settings, tarball.recipe())
        return Call(
            name=f"rocm/{release.name}/unpack",
            function=partial(_unpack, tarball.path, folder),
            needs=(tarball,),
            outputs=(folder,),
        )

    def library_folders(self, release: Release) -> Sequence[str]:
        return _TARBALL_LIBRARIES

    def variables(self, prefix: Arg) -> Mapping[str, Arg]:
        # Early tarballs lack the link that clang follows to the device libraries.
        return {"HIP_DEVICE_LIB_PATH": join(prefix, f"/{_DEVICE_LIBRARIES}")}


def _unpack(tarball: Path, folder: Path, runtime: Runtime) -> None:
    with files.replacing(folder) as scratch:
        extract(tarball, scratch, say=runtime.say)


def _folder_on_host(release: Release, settings: Settings, made_of: object) -> Path:
    return settings.cache / "rocm" / f"{slug(release.name)}-{files.digest(made_of)}"


class Pip(TheRock):
    """The same build as the tarballs, as AMD's Python packages, with one for each target.

    Each file is a download from that one index, as a tarball is. So the lock file pins it, and no
    other index can supply a package of the same name.
    """

    def address(self, release: Release, targets: Sequence[str], system: str) -> str:
        return release.url or locations.package_index(release.version)

    def _packages(
        self, release: Release, targets: Sequence[str], settings: Settings
    ) -> dict[str, Download]:
        index = self.address(release, targets, settings.system).rstrip("/")
        patterns = locations.python_packages(release.version, targets, settings.system)
        return {
            name: download(settings, f"{index}/{name}/", link=pattern)
            for name, pattern in patterns.items()
        }

    def layer(self, release: Release, targets: Sequence[str], settings: Settings) -> LayerInputs:
        packages = self._packages(release, targets, settings)
        return LayerInputs(
            args={"PACKAGES": " ".join(release.packages)},
            context={
                _INSTALL_WHEELS.name: _INSTALL_WHEELS,
                **{f"{name}.package": step for name, step in packages.items()},
            },
        )

    def check_target(self, release: Release, gfx: str) -> None:
        if not versions.at_least(release.version, locations.FIRST_MULTIARCH):
            raise Unsupported(
                f"the channel pip starts at ROCm {locations.FIRST_MULTIARCH}; "
                f"use --rocm {release.version}."
            )
        super().check_target(release, gfx)

    def unpack(self, release: Release, targets: Sequence[str], settings: Settings) -> Step:
        packages = tuple(self._packages(release, targets, settings).values())
        made_of = [step.recipe() for step in packages], content(_INSTALL_WHEELS)
        folder = _folder_on_host(release, settings, made_of)
        return Call(
            name=f"rocm/{release.name}/unpack",
            function=partial(_install, [step.path for step in packages], folder),
            needs=packages,
            outputs=(folder,),
        )


def _install(packages: Sequence[Path], folder: Path, runtime: Runtime) -> None:
    from rocmports.plan import install_wheels

    with files.replacing(folder) as scratch:
        try:
            install_wheels.install(scratch, packages, runtime.say)
        except install_wheels.NOT_INSTALLABLE as error:
            raise Infra(
                f"ROCm's packages cannot be installed: {error}. Check the index and --mirror."
            ) from None


def debian_suites_in_name(reference: str) -> list[str]:
    """Return forky for debian:forky or debian:forky-slim, and nothing for another image."""
    name, _, tag = reference.rpartition("/")[2].partition(":")
    return [tag.removesuffix("-slim")] if name == "debian" and tag else []


def debian_suites_of(image: Image) -> list[str]:
    """Return the suites of Debian's archive that an image and those below it install from."""
    if not isinstance(image, Layer):
        return debian_suites_in_name(image.tag)
    below = debian_suites_of(image.parent) if image.parent else []
    named = (image.args.get(name, "") for name in ("ROCM_SUITE", "OTHER_SUITES"))
    return [*below, *" ".join(named).split()]


class Debian(Channel):
    """The distribution's own packages, from its archive or a snapshot of it."""

    def address(self, release: Release, targets: Sequence[str], system: str) -> str:
        return locations.DEBIAN

    def layer(self, release: Release, targets: Sequence[str], settings: Settings) -> LayerInputs:
        snapshot = f"{locations.DEBIAN_SNAPSHOTS}/{release.snapshot}" if release.snapshot else ""
        tools = release.apt_packages(filter(release.provides, ("hip", "rocm-cmake")))
        return LayerInputs(
            args={
                "PACKAGES": " ".join(release.packages),
                "ARCHIVE": locations.DEBIAN,
                "ROCM_SUITE": release.suite,
                "ROCM_VERSION": release.version,
                "SNAPSHOT": snapshot,
                "TOOLS": " ".join(tools),
            },
            context={"keep-rocm-version.sh": DOCKER / "debian/keep-rocm-version.sh", **_OPT_ROCM},
            urls=(locations.DEBIAN,),
        )


class UserImage(Channel):
    """The user's own image, which holds ROCm already."""

    base_holds_rocm = True

    def address(self, release: Release, targets: Sequence[str], system: str) -> str:
        return release.base

    def layer(self, release: Release, targets: Sequence[str], settings: Settings) -> LayerInputs:
        args = {"PACKAGES": " ".join(release.packages), "PREFIX": release.prefix}
        return LayerInputs(args=args, context=_OPT_ROCM)


class Installed(Channel):
    """The ROCm that is on the host already."""

    host_only = True
    has_windows = True

    def address(self, release: Release, targets: Sequence[str], system: str) -> str:
        return release.prefix

    def layer(self, release: Release, targets: Sequence[str], settings: Settings) -> LayerInputs:
        raise BadInput(f"ROCm {release.name} is the host's. Leave out --engine.")

    def library_folders(self, release: Release) -> Sequence[str]:
        from_tarball = Path(release.prefix, _SYSTEM_LIBRARIES).is_dir()
        return _TARBALL_LIBRARIES if from_tarball else ("lib",)

    def compiler_folder(self, release: Release) -> str:
        """The HIP SDK has it in bin/, and an unpacked tarball where the other channels do."""
        usual = super().compiler_folder(release)
        return usual if Path(release.prefix, usual).is_dir() else "bin"

    def variables(self, prefix: Arg) -> Mapping[str, Arg]:
        """A tarball that the user has unpacked may lack the link to its device libraries."""
        top = Path(str(prefix))
        lacks_link = (top / _DEVICE_LIBRARIES).is_dir() and not (top / "amdgcn/bitcode").is_dir()
        return TheRock().variables(prefix) if lacks_link else {}


CHANNELS: Mapping[str, Channel] = {
    "amd-apt": AmdApt(),
    "therock": TheRock(),
    "pip": Pip(),
    "debian": Debian(),
    "image": UserImage(),
    "installed": Installed(),
}


def of(release: Release) -> Channel:
    """Return the channel that a release comes from."""
    return CHANNELS[release.channel]


def _check_system(release: Release, system: str) -> None:
    if system != "linux" and not of(release).has_windows:
        raise Unsupported(
            f"ROCm {release.name} is for Linux only. Windows tarballs start at {FIRST_THEROCK}."
        )


def address(release: Release, targets: Sequence[str], system: str = "linux") -> str:
    """Return the release's apt repository, tarball or index, or the user's own image or folder."""
    _check_system(release, system)
    return of(release).address(release, targets, system)


def check_target(release: Release, gfx: str, system: str) -> None:
    """Raise `Unsupported` if the release is known not to serve `gfx` on that system."""
    _check_system(release, system)
    if system == "windows" and not TARGETS[gfx].windows:
        raise Unsupported(f"AMD publishes no ROCm for {gfx} on Windows; use Linux for it.")
    of(release).check_target(release, gfx)


def served(release: Release, family: str, system: str = "linux") -> list[str]:
    """Return the members of `family` that the release serves. Raise `Unsupported` for none."""
    found, errors = [], []
    for gfx in members(family):
        try:
            check_target(release, gfx, system)
            found.append(gfx)
        except Unsupported as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found
