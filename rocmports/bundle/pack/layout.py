"""What the layouts for Linux and for Windows share: kernel data, the user's data, and thinning."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.archive.writer import File, Member
from rocmports.binary import fatbin, matching
from rocmports.binary.blob import Blob, Edit
from rocmports.bundle.contents import fallback, policy, requirements
from rocmports.bundle.contents.binary import FATBIN, Binary
from rocmports.bundle.contents.gather import Gathered
from rocmports.bundle.contents.manifest import Label
from rocmports.bundle.pack import thinning, unused
from rocmports.bundle.pack.thinning import Turn
from rocmports.errors import Failed


class Layout(ABC):
    def __init__(
        self,
        found: Gathered,
        label: Label,
        cores: int,
        dropped: Mapping[Binary, unused.Dropped],
        turn: Turn,
    ) -> None:
        self.found, self.root, self.label, self.cores = found, found.root, label, cores
        self.dropped, self.turn = dropped, turn
        self.keep = partial(matching.kept, gpus=label.targets)
        self.placed: dict[str, Member] = {}
        self.homes: dict[Binary, str] = {}
        self.env: dict[str, str] = {}
        self.data_folders: set[PurePosixPath] = set()
        self.data_files: dict[PurePosixPath, PurePosixPath] = {}
        """Where each file of the user's data comes from, by its place."""
        self.data_binaries: dict[PurePosixPath, Binary] = {}
        """Those of them that Linux's loader loads."""
        self.holes: dict[str, int] = {}
        self.fallback = fallback.Fallback(found.root)
        self.warnings: list[str] = []
        self.unsigned: list[str] = []
        """The files that lose their signature."""

    @property
    def binaries(self) -> dict[PurePosixPath, Binary]:
        """The programs and libraries that have been placed, by their places."""
        return self.data_binaries | {PurePosixPath(home): item for item, home in self.homes.items()}

    @abstractmethod
    def members(self) -> dict[str, Member]:
        """Return each of the gathered files by its place."""

    def finished(self, members: dict[str, Member]) -> dict[str, Member]:
        """Return all that the archive holds, as this system needs it."""
        return members

    def add(self, place: str, member: Member) -> None:
        place = posixpath.normpath(place)
        if place.startswith(("/", "..")):
            raise Failed(f"{place} would lie outside the bundle.")
        if self.placed.setdefault(place, member) != member:
            raise Failed(f"two different files would become {place}. Leave one out.")

    def kernel_files(self, item: Binary, folder: str) -> None:
        for pack in item.packs or ():
            if any(map(self.keep, pack.targets)):
                self.add(posixpath.join(folder, pack.relative), File(self.root.host(pack.path)))
        if data := item.data:
            relative = item.data_places[0] if data.relative.parts[0] == ".." else data.relative
            place = posixpath.normpath(f"{folder}/{relative}")
            self.data_folders.add(PurePosixPath(place))
            dropped = set(self.dropped.get(item, unused.Dropped()).files)
            for name in (name for name in data.files if name not in dropped):
                targets = matching.in_name(str(name))
                if not targets or any(map(self.keep, targets)):
                    self.add(f"{place}/{name}", File(self.root.open(data.path / name)))
            if variable := policy.KERNEL_DATA[item.stem].variable:
                self.env[variable] = f"$BUNDLE/{place}"

    def data(self, source: PurePosixPath, place: str, above: tuple[Path, ...] = ()) -> None:
        """Store a file or folder. Links are replaced by what they lead to."""
        path = self.root.open(source)
        if path.is_file():
            into_folder = posixpath.basename(place) in ("", ".")
            place = posixpath.join(place, source.name) if into_folder else place
            self.add(place, File(path))
            self.data_files[PurePosixPath(posixpath.normpath(place))] = source
        elif path.is_dir() and path not in above:
            for name in (name for name in self.root.names(source) if name != ".git"):
                inner = posixpath.join(place, name)
                self.data(self.root.real(source) / name, inner, (*above, path))
        else:
            raise Failed(
                f"{self.root.show(source)} does not exist, or is a loop of links. Check the path."
            )

    def thinned(self, item: Binary, file: Blob) -> list[Edit]:
        """Return the edits that drop the GPU code which the bundle does not keep."""
        section = item.elf.section(file, FATBIN)
        if not section or not self.label.thinned or item.packs is not None:
            return []
        stand_ins = self.dropped.get(item, unused.Dropped()).stand_ins
        others = (b for b in fatbin.bundles(section) if b.extent.start not in stand_ins)
        return [
            *thinning.edits(others, self.label.targets, self.cores, self.turn),
            *stand_ins.values(),
        ]

    def breakdown(self, *, has_holes: bool) -> list[requirements.Part]:
        """Return where the size goes, which is known once the archive is written."""
        holes = self.holes if has_holes else {}
        stored = {
            PurePosixPath(place): member.path.stat().st_size - holes.get(place, 0)
            for place, member in self.placed.items()
            if isinstance(member, File)
        }
        folders = {*self.data_folders, PurePosixPath(fallback.FOLDER)}
        return requirements.size_breakdown(stored, folders)
