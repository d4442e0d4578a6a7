"""A command that runs as on a user's machine, with only an archive and the inputs that it names."""

import re
from dataclasses import dataclass
from pathlib import Path

SEPARATORS = re.compile(r"([\s=,:;@]+)")
"""What may stand between a file's name and the rest of its word."""
SEARCH_PATHS = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("PYTHONPATH", "PERL5LIB", "CLASSPATH", "QT_PLUGIN_PATH", "GST_PLUGIN_PATH"),
)
"""These variables say where code is looked for, and name no input."""


@dataclass(frozen=True, kw_only=True)
class Alone:
    """What a command may see of the cache. `scheduler/alone.py` hides the rest."""

    archive: Path
    workspace: Path
    """Where the archive's files were built. The inputs that lie there are copied elsewhere."""
    kept: tuple[Path, ...]
    """What was made of the archive, such as the folder that it was unpacked in."""
    from_image: Path | None = None
    """A folder with the inputs that only the port's image has, each under its path there."""


def names_in(word: str) -> list[str]:
    """Return what in a word may name a file, as in `FILE`, `--in=FILE`, `-iFILE` and `A,B`."""
    after_flag = word[2:] if re.match(r"-\w", word) else ""
    names = word, word.partition("=")[2], after_flag, *SEPARATORS.split(word)[::2]
    return list(dict.fromkeys(filter(None, names)))
