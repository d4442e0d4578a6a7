"""What the runner needs of an engine, and how containers see the host's files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from rocmports.gpus.kinds import Grant
from rocmports.plan.steps import OUT, Arg, Image, parts
from rocmports.system import files
from rocmports.system.activity import Activity
from rocmports.system.root import Root
from rocmports.text import slug


@dataclass(frozen=True)
class Mount:
    host: Path
    inside: str
    writable: bool = False


@dataclass(frozen=True)
class Layout:
    """The cache is /cache, the run folder /results, and any other file read-only in /inputs.

    Tools inside never meet the spaces, commas and colons of the host's paths.
    """

    cache: Path
    run: Path

    @property
    def fixed(self) -> tuple[Mount, Mount]:
        return Mount(self.run, "/results"), Mount(self.cache, "/cache")

    def mount(self, path: Path) -> Mount:
        for mount in self.fixed:
            if path.is_relative_to(mount.host):
                return mount
        return Mount(path, f"/inputs/{files.digest(path)[:8]}/{slug(path.name)}")

    def inside(self, path: Path) -> str:
        mount = self.mount(path)
        return (mount.inside / path.relative_to(mount.host)).as_posix()

    def inputs(self, paths: Iterable[Path], writable: Sequence[Path] = ()) -> set[Mount]:
        found = {self.mount(p) for p in paths if not p.is_relative_to(OUT)} - set(self.fixed)
        return {Mount(mount.host, mount.inside, mount.host in writable) for mount in found}

    def resolve(self, arg: Arg, out: Path, *, contained: bool) -> str:
        """Return the word that a program gets for `arg`, where `out` is its step's folder."""
        words = []
        for part in parts(arg):
            if isinstance(part, Path):
                part = out / part.relative_to(OUT) if part.is_relative_to(OUT) else part
                part = self.inside(part) if contained else part
            # CMake takes a backslash for an escape, and Windows accepts either slash.
            words.append(part.as_posix() if isinstance(part, Path) else part)
        return "".join(words)

    def to_host(self, inside: str, mounts: Iterable[Mount] = ()) -> Path:
        for mount in sorted([*self.fixed, *mounts], key=lambda mount: -len(mount.inside)):
            if Path(inside).is_relative_to(mount.inside):
                return mount.host / Path(inside).relative_to(mount.inside)
        return Path(inside)


@dataclass(frozen=True)
class Access:
    """What a container may use of the host."""

    mounts: Sequence[Mount] = ()
    grant: Grant = field(default_factory=Grant)
    network: bool = True
    debug: bool = False
    """Whether a debugger may trace its processes."""


@dataclass(frozen=True)
class Launch:
    """A process to start on the host."""

    argv: Sequence[str]
    env: Mapping[str, str] | None = None
    cwd: Path | None = None


class Executor(Protocol):
    """A place where commands run: a container, or the host."""

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, *, interactive: bool = False
    ) -> Launch:
        """Return the host's process that runs `argv` there."""

    def root(self) -> Root: ...

    def trouble(self) -> str:
        """After a failure: what went wrong with the place itself, if anything did."""

    def close(self) -> None:
        """End it, with all that still runs in it."""


class Engine(Protocol):
    name: str

    @property
    def store(self) -> Path | None:
        """Where it keeps images, if that is on this machine and outside the cache."""

    def has(self, image: Image) -> bool:
        """Tell whether it is there already, so that nothing is fetched for it."""

    def provide(self, image: Image, key: str, activity: Activity) -> tuple[str, bool]:
        """Find or make it. Returns its id, and whether it was there. `key` covers its needs."""

    def start(self, image: Image, access: Access, activity: Activity) -> Executor: ...
