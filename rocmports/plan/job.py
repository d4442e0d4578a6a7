"""One matrix entry (port, release, target and suite), with helpers that make its steps."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import psutil

from rocmports.config import file
from rocmports.config.hidden_values import Memory
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.gpus.virtual.emulator.emulation import SLOWDOWN
from rocmports.plan import environment, select, variables
from rocmports.plan.ccache import GUARD, ccache_on_host, guard_on_host
from rocmports.plan.describe import Keyed, described
from rocmports.plan.origins import Offer, Origin
from rocmports.plan.patched_tree import patched_tree
from rocmports.plan.steps import (
    DOCKER,
    HOUR,
    OUT,
    TEST_FAILURE,
    Arg,
    Blame,
    Call,
    Clone,
    Command,
    Copy,
    Download,
    Image,
    Layer,
    Output,
    Runtime,
    Step,
    builds_among,
    download,
    join,
)
from rocmports.plan.virtual_gpus import on_emulated_gpus, on_virtual_gpus
from rocmports.results.division import Shard
from rocmports.results.model import Verdict
from rocmports.rocm import targets
from rocmports.rocm.releases import Release
from rocmports.system import files, git
from rocmports.system.harmless import is_harmless
from rocmports.text import hide_credentials, slug

COPY_TESTS = "/copy tests"


@dataclass(frozen=True)
class Source:
    """The source that a job builds."""

    tree: Path | None
    """The patched checkout, to inspect and never to change. None if it is not cloned yet."""
    path: Path
    """The private copy. A command that names it works in a copy of its own."""
    step: Copy
    """Add this to the `needs` of any step that reads `path`."""


class PortOfJob(Protocol):
    """The fields of a `Port` that its jobs read."""

    @property
    def id(self) -> str: ...

    @property
    def image(self) -> Callable[["Job"], Image | None]: ...

    @property
    def tracks_variables(self) -> bool: ...

    @property
    def shallow_clone(self) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Job(Keyed):
    """One matrix entry (port, release, target and suite), with helpers that make its steps."""

    port: PortOfJob
    """The `Port` that this job belongs to."""
    rocm: environment.Rocm
    suite: str
    gfx: str
    """The GPU target."""
    family: str
    """The value of --gfx that `gfx` came from: a target or a family. Each gets one archive.

    With --one-archive, this is all the values, joined by `+`.
    """
    origin: Origin
    offer: Offer
    settings: Settings
    gpus: int = 0
    """How many GPUs of this target the run may use here."""
    emulated: bool = False
    """Whether its GPUs are emulated. A suite may then choose smaller work."""
    tests: tuple[str, ...] = ()
    """The tests that --test names.

    Run only those if you can, since any other failure counts too.
    """
    shard: Shard | None = None
    """The shard that --shard names. A command that supports shards sets `Command.divide`."""
    cloned: frozenset[str] = frozenset()
    snapshots: Mapping[str, Path] = field(default_factory=dict)

    def identity(self, *, captured: bool) -> object:
        gpus = self.gpus, self.emulated
        return self.id, self.origin, self.family, gpus, self.tests, described(self.settings)

    @property
    def slowdown(self) -> int:
        """The factor for an emulated GPU, for time limits that a command enforces itself."""
        return SLOWDOWN if self.emulated else 1

    @property
    def release(self) -> Release:
        """The ROCm release."""
        return self.rocm.release

    @property
    def targets(self) -> tuple[str, ...]:
        """Every target that one build covers."""
        return tuple(self.rocm.targets)

    @property
    def id(self) -> str:
        """The matrix entry's id: `port/release/gfx/suite`."""
        return f"{self.port.id}/{self.release.name}/{self.gfx}/{self.suite}"

    @property
    def label(self) -> str:
        """The prefix for the names of steps that several matrix entries share."""
        return f"{self.port.id}/{self.release.name}"

    @property
    def family_targets(self) -> tuple[str, ...]:
        """The targets of `family` that this build covers."""
        members = (gfx for name in self.family.split("+") for gfx in targets.members(name))
        return tuple(dict.fromkeys(gfx for gfx in members if gfx in self.targets))

    @property
    def one_of_several_releases(self) -> bool:
        """Whether the run may cover several releases, so that file names must differ."""
        patterns = select.Patterns(self.settings.select).all
        named = self.settings.rocm or {p.part(select.RELEASE) or "" for p in patterns}
        return len(named) > 1 or any(map(select.is_glob, named))

    @cached_property
    def image(self) -> Image | None:
        """The port's image; None when steps run on the host."""
        return self.port.image(self)

    @cached_property
    def check(self) -> Step:
        """The step that reads ROCm's version in the port's image, and fails if it is wrong."""
        return self.rocm.check_in(self.image)

    @property
    def _checks(self) -> tuple[Step, ...]:
        return tuple(dict.fromkeys([self.rocm.check, self.check]))

    @property
    def location(self) -> Path | str:
        """The folder or git URL that the source comes from."""
        return self.settings.source or self.offer.folder or self.offer.url

    @property
    def _snapshot(self) -> Path | None:
        return self.snapshots.get(str(self.location))

    @property
    def ref(self) -> str:
        """The ref to clone; empty for a folder that is built as it stands."""
        return self.settings.ref or ("" if self.settings.source else self.offer.ref)

    @cached_property
    def clone(self) -> Clone | None:
        """The step that clones the source, unless a folder is built as it stands."""
        if self.origin != "source" or self._snapshot or not self._wanted_ref:
            return None
        return self.checkout(str(self.location), self._wanted_ref, shallow=self.port.shallow_clone)

    @property
    def _wanted_ref(self) -> str:
        return self.ref or ("" if isinstance(self.location, Path) else "HEAD")

    def checkout(
        self, url: str, ref: str, *, submodules: bool = True, shallow: bool = False
    ) -> Clone:
        """Return the step that clones a git repository. --mirror and --offline apply to it."""
        folder = f"{self.port.id}-{slug(ref)}-{files.digest(hide_credentials(url), ref, shallow)}"
        path = self.settings.cache / "sources" / (folder if submodules else f"{folder}-alone")
        name = f"{self.port.id}/clone {ref}"
        if url != str(self.location):
            name += f" of {url.rstrip('/').rpartition('/')[2]}"
        return Clone(name=name, url=url, ref=ref, path=path, submodules=submodules, shallow=shallow)

    @property
    def described_origin(self) -> str:
        if self.origin == "prebuilt":
            return f"prebuilt: {self.offer.prebuilt}"
        where = f"{self.location} at {self._wanted_ref}" if self._wanted_ref else self.location
        return hide_credentials(f"source: {where}")

    @cached_property
    def workspace(self) -> Path:
        """A folder for builds.

        Its path depends on the configuration, not on the source's content.
        """
        env = {} if self.port.tracks_variables else _for_a_folders_name(self.settings)
        host = self.rocm.on_host and _host_configuration(self.settings)
        is_kept = self.settings.incremental and not self.port.tracks_variables
        # The commits of a bisection take turns in one checkout, and so share one build folder.
        place = self._snapshot if self._snapshot and self.ref else self.described_origin
        source = place, self.targets, self.settings.patch
        configuration = *source, self.rocm.name, variables.for_building(env), host, is_kept
        name = f"{self.port.id}-{slug(self.release.name)}-{files.digest(configuration)}"
        return self.settings.cache / "builds" / name

    @property
    def tree(self) -> Path | None:
        """The checkout with --patch applied, if there is one yet. Do not write to it."""
        return self.tree_with(self.settings.patch)

    def tree_with(self, patches: Sequence[Path]) -> Path | None:
        """Return the checkout with just these patches applied, if there is one yet."""
        key, tree = tuple(patches), self.unpatched_tree
        if tree and key not in self._patched_trees:
            self._patched_trees[key] = patched_tree(tree, patches, self.workspace, self.settings)
        return self._patched_trees.get(key)

    @cached_property
    def _patched_trees(self) -> dict[tuple[Path, ...], Path]:
        """Each takes a walk through the checkout, and a port asks for its source many times."""
        return {}

    @property
    def unpatched_tree(self) -> Path | None:
        """The user's own folder or the clone, if there is one yet."""
        if self.clone:
            return self.clone.path if self.clone.key in self.cloned else None
        source = self._snapshot or self.location
        return source if isinstance(source, Path) else None

    def source(self, patches: Iterable[Path] = ()) -> Source:
        """Return the source, with the port's `patches` and then the user's applied.

        Each list of patches has a copy of its own.
        """
        patches, tree = tuple(patches), self.unpatched_tree
        digest = files.digest([_portable(patch) for patch in patches])
        step = Copy(
            name=f"{self.label}/copy source" + (f"-{digest}" if patches else ""),
            needs=(self.clone,) if self.clone else (),
            tree=self.clone.path if self.clone else tree or Path(self.location),
            path=self.workspace / f"source-{digest}" / "source",
            patches=(*patches, *self.settings.patch),
            subfolder=git.subfolder_of(tree) if tree and not self.clone else "",
            workspace=self.workspace,
        )
        return Source(self.tree_with(step.patches), step.path / step.subfolder, step)

    def tests_source(self, ref: str | Step, url: str = "") -> Source:
        """Return the checkout whose tests run against a wheel.

        That is the one that --tests-from names, or else the source that is built. With neither, it
        is `ref` of `url` or of the port's repository, without submodules. `ref` may be a step that
        gives the ref as its verdict's `digest`, such as one that reads the wheel. Give that step a
        different name for each wheel.
        """
        given = self.settings.tests_from
        if self.origin == "source" and not given:
            return self.source()
        if given == self.location and self.ref:
            raise BadInput(
                f"{given} is also the source, which is built at --ref. "
                "Give --tests-from a ref or another folder."
            )
        clone, tree = None, self.snapshots.get(str(given), given)
        if not isinstance(tree, Path):
            clone = self._clone_of_tests(url or str(self.location), tree or ref)
            tree = clone.path
        name = files.digest(_portable(given) if isinstance(given, Path) else tree.name)
        step = Copy(
            name=self.label + COPY_TESTS,
            needs=(clone,) if clone else (),
            tree=tree,
            path=self.workspace / f"tests-{name}" / "source",
            subfolder="" if clone else git.subfolder_of(tree),
            workspace=self.workspace,
        )
        is_there = not clone or clone.key in self.cloned
        return Source(tree if is_there else None, step.path / step.subfolder, step)

    def _clone_of_tests(self, url: str, ref: str | Step) -> Clone:
        name = ref if isinstance(ref, str) else ref.name
        clone = self.checkout(url, name, submodules=False, shallow=True)
        clone = replace(clone, flag="--tests-from")
        if isinstance(ref, str):
            return clone
        return replace(clone, name=f"{self.label}/clone tests", needs=(ref,), ref_from=ref)

    def jobs(self, gib_each: float = 1.0) -> int:
        """Return how many jobs of that size fit the cores and the memory."""
        memory = self.settings.memory or psutil.virtual_memory().total
        return max(1, min(self.settings.cores, int(memory / (gib_each * 2**30))))

    @property
    def ccache(self) -> dict[str, Arg]:
        """Environment variables for ccache.

        They set no base folder, as that would change __FILE__.
        """
        if not self._ccache_guard:
            return {"CCACHE_DISABLE": "1"}  # A project may look for it by itself.
        return {
            "CCACHE_DIR": self.settings.cache / "compilers" / "ccache",
            "CCACHE_NODIRECT": "1",  # Without the preprocessor, it would miss a new header.
            "CCACHE_PREFIX_CPP": self._ccache_guard,
        }

    @property
    def has_ccache(self) -> bool:
        """Whether ccache is there to use. Every image has it, and a host may not."""
        return bool(self.image or (ccache_on_host() and guard_on_host()))

    @property
    def _ccache_guard(self) -> Arg:
        return join("python3 -IS ", GUARD) if self.image else guard_on_host()

    def layer(
        self,
        packages: Iterable[str] = (),
        dockerfile: Path = DOCKER / "packages.Dockerfile",
        args: Mapping[str, str] | None = None,
        context: Mapping[str, Path | Step] | None = None,
        *,
        maths: bool = False,
    ) -> Image | None:
        """Return an image that adds the port's packages to ROCm's image.

        `packages` become the build argument PACKAGES. The name of a ROCm library, such as rocfft,
        is replaced by the release's packages for it. If the release lacks that library, the suite
        is `unsupported`. With `maths`, the image starts from `rocm.with_maths`.
        """
        names = " ".join(sorted(self.release.apt_packages(packages)))
        parent = self.rocm.with_maths if maths else self.rocm.image
        if parent is None or not (names or args or context):
            return parent
        return Layer(
            name=f"{self.label}/image",
            repository=f"{self.port.id}-{self.release.name}",
            dockerfile=dockerfile,
            parent=parent,
            args={"PACKAGES": names, **(args or {})},
            context=context or {},
        )

    def defaults(self, env: Mapping[str, Arg]) -> dict[str, Arg]:
        """Return `env` without the variables that --env sets, so that a user can replace them."""
        given = dict(self.settings.env)
        return {name: text for name, text in env.items() if name not in given}

    def command(
        self,
        name: str,
        *argv: Arg,
        needs: Iterable[Step] = (),
        env: Mapping[str, Arg] | None = None,
        cwd: Path | str = OUT,
        gpus: int = 0,
        read: Callable[[Output], Verdict] | None = None,
        failure_statuses: Collection[int] = TEST_FAILURE,
        evidence_run: bool = False,
        on_wrong_results: OnWrongResults = "ignores",
        outputs: Iterable[Path] = (),
        workspace: Path | None = None,
        writable: Iterable[Path] = (),
        network: bool = True,
        timeout: float = HOUR,
        heavy: bool = False,
        pure: bool = False,
        blame: Blame = "failed",
    ) -> Command:
        """Return a command that runs in the port's image, with ROCm's and the user's variables.

        `env` wins over both. Each other keyword sets the field of `Command` that has its name. A
        rehearsal gives wrong results. If `on_wrong_results` says that the program then `exits`,
        `aborts` or `waits`, it is rehearsed as far as it gets. Otherwise it must exit with status
        0. On emulated GPUs, `timeout` is multiplied by `slowdown`.
        """
        virtual = gpus > 0 and self.settings.gpu_policy == "virtual"
        probe = [self.rocm.probe(self.gfx)] if gpus and not (virtual or self.emulated) else []
        command = Command(
            name=f"{self.label}/{self.gfx}/{name}" if gpus else f"{self.label}/{name}",
            argv=argv,
            image=self.image,
            needs=(*self._checks, *needs, *probe),
            env=self.rocm.env_with({**dict(self.settings.env), **(env or {})}),
            gpus=gpus,
            gfx=self.gfx if gpus else "",
            probe=probe[0].outputs[0] if probe else None,
            cwd=cwd,
            read=read,
            failure_statuses=failure_statuses,
            evidence_run=bool(evidence_run),
            outputs=tuple(outputs),
            workspace=workspace,
            writable=tuple(writable),
            network=network,
            timeout=self.settings.timeout or timeout,
            heavy=heavy,
            pure=pure,
            blame=blame,
        )
        command = _in_the_source_as_built(command)
        if gpus and self.emulated:
            return on_emulated_gpus(command, self.rocm, [self.gfx] * gpus, compiler=self.rocm.image)
        return self.rehearse(command, gpus, on_wrong_results) if virtual else command

    def rehearse(
        self, command: Command, gpus: int = 1, on_wrong_results: OnWrongResults = "ignores"
    ) -> Command:
        """Return `command` as a rehearsal on that many virtual GPUs of this job's target."""
        return on_virtual_gpus(
            command,
            self.rocm,
            [self.gfx] * gpus,
            compiler=self.rocm.image,
            on_wrong_results=on_wrong_results,
        )

    def without_rocm(self, command: Command) -> Command:
        """Return `command` in the base image, where a bundle must work alone.

        On the host or in a user's image there is no base image, so only ROCm's variables are
        removed. The test kernel that checks the GPU needs ROCm, so it runs first, as a separate
        step.
        """
        env = {
            name: text
            for name, text in command.env.items()
            if name not in self.rocm.env
            or (isinstance(text, Path) and text.is_relative_to(self.workspace))
        }
        needs = command.needs
        if command.gpus:
            needs += (self.command("try the GPU", *self.rocm.idle_command, gpus=command.gpus),)
        image = self.rocm.bare or self.image
        return replace(command, image=image, env=env, probe=None, needs=needs)

    def call(
        self,
        name: str,
        function: Callable[[Runtime], Verdict | None],
        *,
        needs: Iterable[Step] = (),
        outputs: Iterable[Path] = (),
        workspace: Path | None = None,
        timeout: float = HOUR,
        heavy: bool = False,
        pure: bool = False,
        blame: Blame = "failed",
    ) -> Call:
        """Return a step that calls a function on the host, which may read the port's image.

        Each keyword sets the field of `Call` that has its name.
        """
        return Call(
            name=f"{self.label}/{name}",
            function=function,
            image=self.image,
            needs=(*self._checks, *needs),
            outputs=tuple(outputs),
            workspace=workspace,
            timeout=self.settings.timeout or timeout,
            heavy=heavy,
            pure=pure,
            blame=blame,
        )

    def download(self, url: str, sha256: str | None = None, link: str | None = None) -> Download:
        """Return the step that fetches a file into the cache. --mirror and --offline apply."""
        return download(self.settings, url, sha256, link)


def _in_the_source_as_built(command: Command) -> Command:
    """Lead a test of one build to that build's copy of the source, with what it wrote there."""
    builds = builds_among(command.needs)
    if command.outputs or len(builds) != 1:
        return command
    move = builds[0].in_its_source
    return replace(
        command,
        argv=[move(word) for word in command.argv],
        env={name: move(word) for name, word in command.env.items()},
        cwd=move(command.cwd),
    )


def _for_a_folders_name(settings: Settings) -> dict[str, str]:
    """Return --env without the values that the digest in a name would let anyone guess.

    A build's key has those, so another value still builds afresh. Only a folder that is kept
    must differ by them.
    """
    memory = Memory(settings.cache)

    def text(name: str, value: str) -> str:
        if is_harmless(name, value, settings.harmless_env):
            return value
        return memory.ticket(name, value) if settings.incremental else ""

    return {name: text(name, value) for name, value in settings.env}


def _host_configuration(settings: Settings) -> object:
    declared = variables.declared()
    return variables.for_building(declared), variables.tools(declared | dict(settings.env))


def _portable(path: Path) -> Path:
    """Return a path that is the same in each checkout of the user's repository."""
    home = file.home()
    return path.relative_to(home) if path.is_relative_to(home) else path
