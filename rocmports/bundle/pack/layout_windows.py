"""Where each file goes in a bundle for Windows.

bin/        the programs, all DLLs, and their kernel data. Windows looks beside a program first
.kpack/     where ROCm's DLLs look for their code, one level above themselves
"""

from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from rocmports.archive.writer import File, Member, fits_windows
from rocmports.binary import pe
from rocmports.binary.blob import Blob, Edit
from rocmports.bundle.audit.findings import some
from rocmports.bundle.contents import policy
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.pack.layout import Layout
from rocmports.errors import Failed


class WindowsLayout(Layout):
    def members(self) -> dict[str, Member]:
        found, stored = self.found, set()
        for group in (found.programs, found.libraries, found.plugins, found.closure.libraries):
            for name, item in group.items():
                if (name.lower(), item) in stored:
                    continue
                stored.add((name.lower(), item))
                spelled = item.path.name if item.elf.soname == name.lower() else name
                self.homes[item] = f"bin/{spelled}"
                self.add(
                    self.homes[item], File(self.root.host(item.path), partial(self.edits, item))
                )
                self.kernel_files(item, "bin")
        for source, place in found.contents.data:
            self.data(PurePosixPath(str(source)), place.replace("\\", "/"))
        voided = (item for item in self.homes if item.is_signed and self.is_changed(item))
        self.unsigned = sorted(PurePosixPath(self.homes[item]).name for item in voided)
        if self.unsigned:
            self.warnings.append(
                f"removing other GPUs' code voids the signature of {some(self.unsigned)}, so the "
                "signature is removed. Sign the unpacked files, or pass --no-thin."
            )
        return self.placed

    def finished(self, members: dict[str, Member]) -> dict[str, Member]:
        """Modes go by name, so that Linux and Windows write the same archive."""
        spellings: dict[str, str] = {}
        for path in (PurePosixPath(self.label.name, place) for place in members):
            if not fits_windows(str(path)):
                raise Failed(f"Windows cannot hold the name {str(path)!r}. Choose another.")
            for name in map(str, (path, *path.parents)):
                if (other := spellings.setdefault(name.lower(), name)) != name:
                    raise Failed(f"{other} and {name} are one name on Windows. Leave one out.")
        return {
            place: replace(member, executable=place.lower().endswith(policy.PE_ENDINGS))
            if isinstance(member, File)
            else member
            for place, member in members.items()
        }

    def is_changed(self, item: Binary) -> bool:
        return self.label.thinned and item.packs is None and not all(map(self.keep, item.targets))

    def edits(self, item: Binary, file: Blob) -> list[Edit]:
        assert isinstance(item.elf, pe.Pe)
        return pe.mended(item.elf, file, self.thinned(item, file)) if self.is_changed(item) else []
