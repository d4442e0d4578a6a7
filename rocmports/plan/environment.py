"""One release's ROCm as a port sees it: its image or folder, its variables and its checks."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import Infra
from rocmports.plan import channels, variables
from rocmports.plan.channels import Channel
from rocmports.plan.steps import (
    DOCKER,
    Arg,
    Call,
    Command,
    Image,
    Layer,
    Output,
    Runtime,
    Step,
    content,
    join,
    walk,
)
from rocmports.results.model import Verdict
from rocmports.rocm import installed, locations, versions
from rocmports.rocm.releases import FIRST_THEROCK, Release, maths_packages
from rocmports.system import files
from rocmports.system.operating import native
from rocmports.system.root import Root

PROBE = Path(__file__).with_name("probe.hip")
NO_CONTAINERS = (
    "containers are not available on Windows, since ROCm's images and GPU devices need Linux"
)
NO_REHEARSALS = "the virtual GPU stands in for Linux's driver, so nothing is rehearsed on Windows"
_RUNTIME_DLLS = ("amdhip64*.dll", "amd_comgr*.dll", "rocm_kpack.dll")
_CLANG_OR_ELSE = 'if [ -x "$0" ]; then shift; exec "$0" -xhip "$@"; fi; exec "$@"'
"""AMD has deprecated hipcc, but only it knows the compiler of a ROCm that is laid out otherwise."""


@dataclass(frozen=True)
class Rocm:
    """One release's ROCm for some targets, in an image or on the host."""

    release: Release
    targets: Sequence[str]
    settings: Settings

    @property
    def _channel(self) -> Channel:
        return channels.of(self.release)

    @property
    def on_windows(self) -> bool:
        """Whether this is ROCm for Windows. A dry run plans for that on Linux too."""
        return self.settings.system == "windows"

    @cached_property
    def on_host(self) -> bool:
        """Whether steps run on the host, with no container."""
        engine = self.settings.engine
        return self.on_windows or engine == "host" or (engine == "auto" and self._channel.host_only)

    def file_name(self, name: str) -> str:
        """Return what a program or library is called here, given its name on Linux."""
        return name_on_windows(name) if self.on_windows else name

    @property
    def idle_command(self) -> tuple[str, ...]:
        """A command that does nothing, and passes."""
        return ("cmd", "/d", "/c", "exit") if self.on_windows else ("true",)

    @cached_property
    def url(self) -> str:
        """Where this ROCm comes from."""
        return channels.address(self.release, self.targets, self.settings.system)

    @cached_property
    def tarball_url(self) -> str:
        """Where TheRock's tarball of this version is, whichever channel this ROCm comes from."""
        folder = self.release.url if self.release.channel == "therock" else ""
        return locations.tarball(self.release.version, self.targets, self.settings.system, folder)

    @property
    def package_index(self) -> str:
        """The Python package index with this version's wheels and PyTorch's, from ROCm 7.14 on."""
        own = self.release.url if self.release.channel == "pip" else ""
        return (own or locations.package_index(self.release.version)).rstrip("/") + "/"

    @cached_property
    def name(self) -> str:
        """A name that differs between environments that must not share a build folder."""
        version = self.release.version
        if self._channel.host_only:  # The host's ROCm can be upgraded in place.
            with suppress(Infra):
                version = installed.version_in(Root(), self.release.prefix)
        return self.image.tag if self.image else f"{self.path} {version}"

    @cached_property
    def bare(self) -> Image | None:
        """The base image, with no ROCm in it. It is None on the host and for a user's image."""
        return None if self.on_host or self._channel.base_holds_rocm else self.base

    @cached_property
    def base(self) -> Layer:
        base = self.release.base
        return Layer(
            name=f"base/{base}",
            repository="base",
            dockerfile=DOCKER / "base.Dockerfile",
            parent=Image(name=f"image {base}", reference=base),
            context={"host": DOCKER / "host"},
        )

    @cached_property
    def image(self) -> Image | None:
        """The image that holds ROCm and the build tools. It is None on the host."""
        if self.on_host:
            return None
        release = self.release
        inputs = self._channel.layer(release, self.targets, self.settings)
        return Layer(
            name=f"rocm/{release.name}/image",
            repository=f"rocm-{release.name}",
            dockerfile=DOCKER / f"{release.channel}.Dockerfile",
            parent=self.base,
            args=inputs.args,
            context=inputs.context,
            urls=inputs.urls,
        )

    @cached_property
    def with_maths(self) -> Image | None:
        """`image` with MIOpen, RCCL and the other maths libraries, which ports share on disk."""
        if not (self.image and (packages := maths_packages(self.release))):
            return self.image
        return Layer(
            name=f"rocm/{self.release.name}/maths image",
            repository=f"maths-{self.release.name}",
            dockerfile=DOCKER / "packages.Dockerfile",
            parent=self.image,
            args={"PACKAGES": " ".join(packages)},
        )

    @cached_property
    def _unpacked(self) -> Step | None:
        if not self.on_host:
            return None
        return self._channel.unpack(self.release, self.targets, self.settings)

    @property
    def path(self) -> Arg:
        """ROCm's prefix."""
        return self._unpacked.outputs[0] if self._unpacked else self.release.prefix

    @property
    def hipcc(self) -> Arg:
        """The path of ROCm's compiler driver."""
        return join(self.path, self.file_name("/bin/hipcc"))

    def windows_compiler(self, name: str) -> Arg:
        """Return the path of `clang` or `clang++` in a ROCm for Windows."""
        return join(self.path, f"/{self._channel.compiler_folder(self.release)}/{name}.exe")

    @cached_property
    def env(self) -> Mapping[str, Arg]:
        """The variables that every command in this environment gets."""
        env: dict[str, Arg] = {"HIP_PLATFORM": "amd"}
        if self.release.clang:
            env["HIPCXX"] = self.release.clang
        if "gfx1250" in self.targets:  # Or some runtimes load only gfx1250-strict on revision 0.
            env["HSA_DISABLE_GFX12_STRICT"] = "1"
        # With ROCM_PATH=/usr its clang finds no device libraries. Our images name /opt/rocm there.
        if self.release.distribution:
            return env
        env |= {"ROCM_PATH": self.path, **self._channel.variables(self.path)}
        if self.on_windows:
            env |= {"HIP_PATH": self.path, "PATH": self._windows_path()}
        elif self.on_host:
            env["PATH"] = self._search_path("PATH", ["bin"])
            folders = self._channel.library_folders(self.release)
            env["LD_LIBRARY_PATH"] = self._search_path("LD_LIBRARY_PATH", folders)
        return env

    def env_with(self, more: Mapping[str, Arg]) -> dict[str, Arg]:
        """Return `env` with `more`. On Windows, a PATH in `more` adds to ROCm's."""
        if self.on_windows:
            more = {name.upper(): text for name, text in more.items()}
            if "PATH" in more:
                more = {**more, "PATH": self._windows_path(more["PATH"])}
        return {**self.env, **more}

    def _windows_path(self, *more: Arg) -> Arg:
        folders = dict.fromkeys(["bin", self._channel.compiler_folder(self.release)])
        return self._search_path("PATH", [*folders], *more)

    def _search_path(self, variable: str, folders: Sequence[str], *more: Arg) -> Arg:
        """Return these folders of ROCm's, then `more`, then the host's value of `variable`."""
        value, between = join(self.path, f"/{folders[0]}"), ";" if self.on_windows else ":"
        for folder in folders[1:]:
            value = join(value, between, self.path, f"/{folder}")
        for other in more:
            value = join(value, between, other)
        inherited = self.settings.system == native.NAME and variables.declared().get(variable)
        return join(value, f"{between}{inherited}") if inherited else value

    @cached_property
    def check(self) -> Step:
        """The step that reads the installed ROCm version. Every other step needs it."""
        return Call(
            name=f"rocm/{self.release.name}/check version",
            function=partial(_check_version, self.release.version, self.path),
            image=self.image,
            needs=(self._unpacked,) if self._unpacked else (),
            pure=not self.on_host,
        )

    def check_in(self, image: Image | None) -> Step:
        """Return the step that reads the version in a port's layer, which may have changed ROCm."""
        if not image or not self._lies_below(image):
            return self.check
        return Call(
            name=f"{image.name}/check version",
            function=partial(_check_version, self.release.version, self.path),
            image=image,
            needs=(self.check,),
            pure=True,
        )

    def _lies_below(self, image: Image) -> bool:
        if not self.image or not isinstance(image, Layer) or not image.parent:
            return False
        return image.parent.key == self.image.key or self._lies_below(image.parent)

    def layer_checks(self, steps: Iterable[Step]) -> list[Step]:
        """Return the version check of each port's layer that `steps` run in, the last used last."""
        layers: dict[str, Image] = {}
        for step in walk(steps):
            if isinstance(step, Command | Call) and step.image and self._lies_below(step.image):
                layers.pop(step.image.key, None)
                layers[step.image.key] = step.image
        return [self.check_in(layer) for layer in layers.values()]

    def probe(self, gfx: str) -> Step:
        """Return the step that compiles the test kernel, which checks each GPU before use."""
        name = f"probe-{gfx}-{files.digest(self.name, content(PROBE))}"
        folder = self.settings.cache / "builds" / name
        program = folder / self.file_name("probe")
        compiler = [self.hipcc]
        if self.on_windows:
            compiler = [self.windows_compiler("clang++"), "-xhip", "-std=c++17"]
        elif not self.release.distribution and versions.at_least(
            self.release.version, FIRST_THEROCK
        ):
            clang = join(self.path, "/lib/llvm/bin/clang++")
            compiler = ["sh", "-c", _CLANG_OR_ELSE, clang, self.hipcc]
        command = Command(
            name=f"rocm/{self.release.name}/{gfx}/compile probe",
            argv=[*compiler, f"--offload-arch={gfx}", "-O1", PROBE, "-o", program],
            image=self.image,
            env=self.env,
            needs=(self.check,),
            outputs=(program,),
            workspace=folder,
            blame="infra",
        )
        return self.building(command, folder)

    def building(self, command: Command, folder: Path) -> Command:
        """Return `command`, adjusted so that the programs it builds in `folder` load this ROCm."""
        return with_own_runtime(command, self.path, folder) if self.on_windows else command


def _check_version(wanted: str, prefix: Arg, runtime: Runtime) -> Verdict:
    root, folder = runtime.root(), runtime.inside(prefix)
    found = installed.version_in(root, folder)
    runtime.say(f"ROCm {found} in {folder}")
    if not versions.agrees(wanted, found):
        raise Infra(
            f"this environment holds ROCm {found}, not {wanted}. "
            f"Pass --rocm {found} if that is the one to test, or correct the image or mirror."
        )
    verdict = Verdict(rocm_version=found)
    if snapshot := installed.snapshot_in(root):
        verdict.warning = (
            f"Debian's archive no longer has ROCm {wanted}, so packages come from {snapshot}."
        )
        runtime.say(verdict.warning)
    return verdict


def name_on_windows(name: str) -> str:
    """Return what a program or library is called on Windows, given its name on Linux."""
    folder, slash, last = name.rpartition("/")
    if library := re.fullmatch(r"(?:lib)?(.+)\.so(\.[0-9]+)*", last):
        return f"{folder}{slash}{library[1]}.dll"
    return name if last.lower().endswith((".exe", ".dll", ".pyd")) else f"{name}.exe"


def with_own_runtime(command: Command, prefix: Arg, folder: Path) -> Command:
    """Return a build that puts this ROCm's HIP runtime beside each program in `folder`.

    Windows searches System32 before PATH, so the programs would be tested with the driver's.
    """
    return replace(command, review=partial(_place_runtime, prefix, folder))


def _place_runtime(prefix: Arg, folder: Path, output: Output, verdict: Verdict) -> Verdict:
    originals = [dll for name in _RUNTIME_DLLS for dll in Path(str(join(prefix)), "bin").glob(name)]
    programs = (path.relative_to(folder) for path in folder.rglob("*.exe"))
    for place in {path.parent for path in programs if "CMakeFiles" not in path.parts}:
        for original in originals:
            # A hard link could not be removed while any program has that DLL loaded.
            if files.state(copy := folder / place / original.name) != files.state(original):
                files.remove(copy)
                shutil.copy2(original, copy)
    return verdict
