"""What was asked to go into a bundle, read from a root, with everything that it loads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from rocmports.bundle import binary, checks, closure, elf
from rocmports.bundle.binary import Binary
from rocmports.bundle.checks import Finding
from rocmports.bundle.root import Root
from rocmports.errors import Failed
from rocmports.plan.steps import Arg


@dataclass(frozen=True)
class Contents:
    """What a bundle is made of. A path is a `Path` on the host, or a `str` inside the image."""

    programs: tuple[Arg, ...] = ()
    """Each gets a launcher at bin/NAME."""
    libraries: tuple[Arg, ...] = ()
    """Libraries for users to link: kept in lib/, with the links that lead to them."""
    plugins: tuple[Arg, ...] = ()
    """Files, or folders of libraries, that are loaded by name: kept beside the programs."""
    data: tuple[tuple[Arg, str], ...] = ()
    """Files and folders, each with its place in the archive."""
    env: tuple[tuple[str, str], ...] = ()
    """Defaults that the launcher sets. `$BUNDLE` in a value is the bundle's folder."""

    def named(self, inside: Callable[[Arg], str]) -> "Contents":
        """The same, with each path as a root names it."""
        groups = (
            tuple(map(inside, group)) for group in (self.programs, self.libraries, self.plugins)
        )
        programs, libraries, plugins = groups
        data = tuple((inside(source), place) for source, place in self.data)
        return Contents(programs, libraries, plugins, data, self.env)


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

    @property
    def own(self) -> list[Binary]:
        groups = self.programs, self.libraries, self.plugins
        return list(dict.fromkeys(item for group in groups for item in group.values()))

    @property
    def binaries(self) -> list[Binary]:
        return list(dict.fromkeys([*self.own, *self.closure.libraries.values()]))

    def findings(self, gpus: Sequence[str]) -> Iterator[Finding]:
        """What stands between these files and running on `gpus`."""
        remedy = "Install it, or name its folder with --env LD_LIBRARY_PATH=FOLDER."
        yield from checks.missing(self.closure.missing, remedy)
        yield from checks.one_rocm(self.binaries)
        yield from checks.code(self.binaries, gpus)
        yield from checks.kernel_data(self.binaries, gpus)


def gather(
    root: Root,
    contents: Contents,
    prefix: str = "/opt/rocm",
    library_path: Sequence[str] = (),
    *,
    follow: bool = True,
) -> Gathered:
    """Read `contents` and, with `follow`, all that they load."""
    loaded: dict[PurePosixPath, Binary] = {}

    def read(paths: Iterable[PurePosixPath]) -> dict[str, Binary]:
        found: dict[str, Binary] = {}
        for path in paths:
            if not root.open(path).exists():
                raise Failed(f"{path} does not exist. Check the path, and that it was built.")
            item = loaded.get(root.real(path)) or binary.load(root, path)
            if not item or item.elf.machine != elf.X86_64:
                raise Failed(
                    f"{path} is not an x86-64 ELF file. For a script, name what it starts."
                )
            if found.setdefault(path.name, loaded.setdefault(item.path, item)) is not item:
                raise Failed(f"two files are named {path.name}. A bundle can hold only one.")
        return found

    programs = read(_on_path(root, str(name), prefix) for name in contents.programs)
    libraries = read(path for name in contents.libraries for path in _with_links(root, str(name)))
    plugins = read(path for name in contents.plugins for path in _plugins(root, str(name)))
    last = [*closure.system_folders(root), f"{prefix}/lib", f"{prefix}/lib64"]
    needs = closure.resolve(
        root, loaded.values() if follow else (), closure.Search(library_path, last)
    )
    return Gathered(root, contents, prefix, programs, libraries, plugins, needs)


def _on_path(root: Root, name: str, prefix: str) -> PurePosixPath:
    places = [PurePosixPath(folder, name) for folder in (f"{prefix}/bin", "/usr/local/bin")]
    found = (place for place in places if root.open(place).exists())
    return next(found, PurePosixPath("/usr/bin", name))


def _with_links(root: Root, name: str) -> Iterator[PurePosixPath]:
    """A library, then its other names in the same folder."""
    yield (path := PurePosixPath(name))
    family = path.name.partition(".so")[0] + ".so"
    for other in root.names(path.parent):
        if other.startswith(family) and root.real(path.parent / other) == root.real(path):
            yield path.parent / other


def _plugins(root: Root, name: str) -> list[PurePosixPath]:
    if not root.open(name).is_dir():
        return [PurePosixPath(name)]
    found = [item for item in root.names(name) if item.endswith(".so") or ".so." in item]
    return [PurePosixPath(name, item) for item in found]
