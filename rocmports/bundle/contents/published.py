"""What a tarball that a port made by itself, and that has no manifest, asks of a machine."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from rocmports.archive.extract import extract, is_archive
from rocmports.archive.writer import CODECS
from rocmports.binary import elf
from rocmports.binary.blob import opened
from rocmports.bundle.contents import requirements
from rocmports.bundle.contents.binary import Binary
from rocmports.errors import BadInput, Failed
from rocmports.plan.products import Archive
from rocmports.system.root import Root


def needs_of(path: Path) -> Archive:
    """Return the keys that state its oldest glibc, or none for another kind of file."""
    if not path.name.endswith(tuple(CODECS)) or not is_archive(path):
        return {}
    try:
        binaries = list(_binaries(path))
    except (BadInput, Failed):  # What it holds is the port's affair, and the audit's to judge.
        return {}
    if not (glibc := requirements.floor(binaries)):
        return {}
    return {"glibc": requirements.dotted(glibc), "summary": [requirements.sentence(binaries)]}


def _binaries(archive: Path) -> Iterator[Binary]:
    with tempfile.TemporaryDirectory(prefix="rocm-ports-needs-") as scratch:
        extract(archive, folder := Path(scratch), outward_links=True)
        for name in (name for name in Root(folder).walk("/") if not (folder / name).is_symlink()):
            with opened(folder / name, name) as file:
                if facts := elf.read(file):
                    yield Binary(name, str(name), facts)
