"""What was asked to go into a bundle, read from a root, with everything that it loads."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.binary import elf
from rocmports.bundle.contents import binary, closure, policy
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.closure import Search
from rocmports.errors import Failed
from rocmports.plan import modes
from rocmports.plan.job import Job
from rocmports.plan.steps import Arg, Runtime
from rocmports.rocm import missing
from rocmports.rocm.releases import Release
from rocmports.system.root import Root, rooted


@dataclass(frozen=True)
class Contents:
    """What a bundle is made of. A path is a `Path` on the host, or a `str` inside the image."""

    programs: tuple[Arg, ...] = ()
    """Each gets a launcher at bin/NAME. For Windows, each is bin/NAME.exe itself."""
    libraries: tuple[Arg, ...] = ()
    """Libraries for users to link: kept in lib/ with their links, or for Windows in bin/."""
    plugins: tuple[Arg, ...] = ()
    """Files, or folders of libraries, that are loaded by name: kept beside the programs."""
    data: tuple[tuple[Arg, str], ...] = ()
    """Files and folders, each with its place in the archive."""
    env: tuple[tuple[str, str], ...] = ()
    """Defaults that the launcher sets. `$BUNDLE` in a value is the bundle's folder."""
    optional: tuple[str, ...] = ()
    """Names of libraries that they open while running. One that is not there is a warning."""

    def named(self, inside: Callable[[Arg], str]) -> "Contents":
        """Return these contents with each path translated by `inside`."""
        return replace(
            self,
            programs=tuple(map(inside, self.programs)),
            libraries=tuple(map(inside, self.libraries)),
            plugins=tuple(map(inside, self.plugins)),
            data=tuple((inside(source), place) for source, place in self.data),
        )


@dataclass(frozen=True)
class Gathered:
    root: Root
    contents: Contents
    prefix: str
    """Where ROCm is."""
    programs: dict[str, Binary]
    libraries: dict[str, Binary]
    plugins: dict[str, Binary]
    closure: closure.Closure
    system: str = "linux"
    search: Search = field(default_factory=Search)
    release: Release | None = None
    how_to_add: str = missing.IN_A_PORT
    """The sentence that tells where to name one of ROCm's libraries."""

    def remedy(self, soname: str) -> str:
        """Return what to do if this missing file is one of ROCm's libraries, or nothing."""
        return missing.for_sonames([soname], self.release, self.how_to_add) if self.release else ""

    @property
    def own(self) -> list[Binary]:
        groups = self.programs, self.libraries, self.plugins
        return list(dict.fromkeys(item for group in groups for item in group.values()))

    @property
    def binaries(self) -> list[Binary]:
        return list(dict.fromkeys([*self.own, *self.closure.libraries.values()]))

    def is_built(self, path: PurePosixPath) -> bool:
        """Tell whether a file is one of the contents, or lies in or below the folder of one."""
        homes = [item.path.parent for item in self.own if item.stem not in policy.ROCM]
        homes = [home.parent if home.name in ("bin", "lib") else home for home in homes]
        return any(path.is_relative_to(home) for home in homes if len(home.parts) > 2)


@dataclass(frozen=True)
class Inputs:
    """Contents, with the folders in which their libraries are looked for."""

    contents: Contents
    prefix: Arg
    library_path: Arg
    host_folders: tuple[str, ...] = ()
    """Folders of the host that appear in the image, at the same place.

    They are as large as /home, and the cache would search all of a `Path` for changes.
    """
    system: str = "linux"
    release: Release | None = None
    how_to_add: str = missing.IN_A_PORT

    @staticmethod
    def of(job: Job, contents: Contents) -> "Inputs":
        if job.settings.system == "windows":  # The machine's own PATH decides nothing.
            path = {name.upper(): text for name, text in job.settings.env}.get("PATH", "")
            return Inputs(contents, job.rocm.path, path, system="windows")
        env = {**job.rocm.env, **dict(job.settings.env)}
        mode = modes.variables(job.rocm, job.family_targets)
        contents = replace(contents, env=(*contents.env, *mode.items()))
        return Inputs(contents, job.rocm.path, env.get("LD_LIBRARY_PATH", ""), release=job.release)

    def gather(self, runtime: Runtime, follow: bool = True) -> Gathered:
        def inside(path: Arg) -> str:
            return rooted(runtime.inside(path))

        listed = runtime.inside(self.library_path)
        if self.system == "windows":
            folders = filter(None, re.split(f"[;{os.pathsep}]", listed))
            first = [rooted(Path(folder).absolute()) for folder in folders]
        else:
            first = [name for name in listed.split(":") if name]
        contents, prefix = self.contents.named(inside), inside(self.prefix)
        root = runtime.root()
        root = Root(root.path, {**root.mounts, **{name: Path(name) for name in self.host_folders}})
        found = gather(root, contents, prefix, first, follow=follow, system=self.system)
        return replace(found, release=self.release, how_to_add=self.how_to_add)


def gather(
    root: Root,
    contents: Contents,
    prefix: str = "/opt/rocm",
    library_path: Sequence[str] = (),
    *,
    follow: bool = True,
    system: str = "linux",
) -> Gathered:
    """Read `contents` and, with `follow`, all that they load."""
    if system == "windows":
        return _for_windows(root, contents, prefix, library_path, follow)
    loaded: dict[PurePosixPath, Binary] = {}
    read = partial(_read, root, system, loaded)
    last = [*closure.system_folders(root), f"{prefix}/lib", f"{prefix}/lib64"]
    search = Search(library_path, last)
    bins = f"{prefix}/bin", "/usr/local/bin", "/usr/bin"

    def library(name: Arg) -> PurePosixPath:
        return _located(root, str(name), [*library_path, *last])

    optional = [path for path in map(library, contents.optional) if root.open(path).exists()]
    wanted = [*map(library, contents.libraries), *optional * follow]
    programs = read(_located(root, str(name), bins) for name in contents.programs)
    libraries = read(alias for path in wanted for alias in _with_links(root, path))
    plugins = read(path for name in contents.plugins for path in _plugins(root, library(name)))
    needs = closure.resolve(root, loaded.values() if follow else (), search)
    return Gathered(root, contents, prefix, programs, libraries, plugins, needs, search=search)


def _for_windows(
    root: Root, contents: Contents, prefix: str, library_path: Sequence[str], follow: bool
) -> Gathered:
    loaded: dict[PurePosixPath, Binary] = {}
    read = partial(_read, root, "windows", loaded)
    # System32 has the driver's own ROCm, which must never stand in for the one that was named.
    more = [path for path in map(root.real, library_path) if path.name.lower() != "system32"]
    rocm = [root.real(f"{prefix}/{name}") for name in ("bin", "lib/llvm/bin")]
    in_rocm = {name.lower() for name in root.names(rocm[0])}

    def place(name: Arg) -> PurePosixPath:
        return _located(root, str(name), [str(folder) for folder in (*rocm, *more, rocm[0])])

    def plugins_in(path: PurePosixPath) -> list[PurePosixPath]:
        """A folder may hold copies of ROCm's DLLs. Those that are needed come from ROCm itself."""
        if not root.open(path).is_dir():
            return [path]
        names = (name for name in root.names(path) if name.lower().endswith(".dll"))
        return [path / name for name in names if name.lower() not in in_rocm]

    optional = [path for path in map(place, contents.optional) if root.open(path).exists()]
    programs = read(map(place, contents.programs))
    libraries = read([*map(place, contents.libraries), *optional * follow])
    plugins = read(path for name in contents.plugins for path in plugins_in(place(name)))
    folders = [*dict.fromkeys(path.parent for path in loaded), *more]
    needs = closure.resolve_dlls(root, loaded.values() if follow else (), folders, rocm=rocm)
    return Gathered(root, contents, prefix, programs, libraries, plugins, needs, "windows")


def _read(
    root: Root, system: str, loaded: dict[PurePosixPath, Binary], paths: Iterable[PurePosixPath]
) -> dict[str, Binary]:
    """Return binaries by name. `loaded` keeps them, so that each is read once."""
    found: dict[str, Binary] = {}
    for path in paths:
        shown = root.show(path)
        if not root.open(path).exists():
            raise Failed(f"{shown} does not exist. Check the path, and that it was built.")
        main = binary.main_name(root, path)
        item = loaded.get(main) or binary.load(root, main)
        if system == "windows" and not (item and item.is_for_windows):
            raise Failed(f"{shown} is not a program or DLL for x86-64 Windows. Check it, and --os.")
        if not item or (system != "windows" and item.elf.machine != elf.X86_64):
            remedy = "For a script, name what it starts."
            if item.is_for_windows if item else root.open(path).is_dir():
                remedy = "For a Windows program or build folder, pass --os windows."
            raise Failed(f"{shown} is not an x86-64 ELF file. {remedy}")
        if found.setdefault(path.name, loaded.setdefault(item.path, item)) is not item:
            raise Failed(f"two files are named {path.name}. A bundle can hold only one.")
    return found


def _located(root: Root, name: str, folders: Sequence[str]) -> PurePosixPath:
    """Return a path as it is, and a bare name in the first folder that has it."""
    places = [PurePosixPath(folder, name) for folder in folders]
    return next((place for place in places if root.open(place).exists()), places[-1])


def _with_links(root: Root, path: PurePosixPath) -> Iterator[PurePosixPath]:
    """Yield a library, then its other names in the same folder."""
    yield path
    main = binary.main_name(root, path)
    for other in root.names(path.parent):
        related = policy.stem(other) == policy.stem(path.name)
        if related and binary.main_name(root, path.parent / other) == main:
            yield path.parent / other


def _plugins(root: Root, path: PurePosixPath) -> list[PurePosixPath]:
    if not root.open(path).is_dir():
        return [path]
    return [path / name for name in root.names(path) if re.search(r"\.so(\.[0-9.]+)?$", name)]
