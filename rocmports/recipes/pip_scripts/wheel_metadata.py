"""Reads a wheel's metadata, and compares the names of packages."""

import re
import zipfile
from email import message_from_string
from pathlib import Path


def values(wheel: Path, field: str) -> "list[str]":
    """Return each value of a field such as Requires-Dist. A vendored package's do not count."""
    with zipfile.ZipFile(wheel) as archive:
        files = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        metadata = archive.read(min(files, key=len)).decode(errors="replace")
    return message_from_string(metadata).get_all(field, [])


def normalized(name: str) -> str:
    """Return a package's name as an index spells it."""
    return re.sub(r"[-_.]+", "-", name).lower()
