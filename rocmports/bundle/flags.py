"""The options of every task that makes a bundle."""

import shlex

from rocmports.config import options as o
from rocmports.config.settings import ONE_ARCHIVE
from rocmports.errors import BadInput

FORMATS = ("tar.gz", "tar.zst", "zip")
_SPELLINGS = {
    "gz": "tar.gz",
    "gzip": "tar.gz",
    "tgz": "tar.gz",
    "zst": "tar.zst",
    "zstd": "tar.zst",
}


def _format(text: str) -> str:
    text = text.lower().lstrip(".")
    return o.choice(*FORMATS)(_SPELLINGS.get(text, text))


def _name(text: str) -> str:
    if "/" in text or text.startswith((".", "-")) or not text.isprintable() or "\\" in text:
        raise BadInput(f"{text!r} is not a plain file name. Choose the folder with --out.")
    if len(text.encode()) > 180:
        raise BadInput("the name is longer than 180 bytes.")
    return text


def _command(text: str) -> tuple[str, ...]:
    try:
        words = tuple(shlex.split(text))
    except ValueError:
        raise BadInput(f"{text!r} ends inside quotes. Close them.") from None
    if not words:
        raise BadInput("it is empty. Give a program and its arguments.")
    return words


NO_THIN = o.switch(
    "no-thin",
    "Keep the code for other GPU targets in the bundled libraries. "
    "By default it is removed, to make the archive smaller.",
)
FORMAT = o.value(
    "format",
    "Archive format: tar.gz, tar.zst or zip. The default is tar.gz for Linux, and zip for Windows.",
    _format,
    None,
)
NAME = o.value(
    "name", "The archive's file name. It may contain {release} and {family}.", _name, None
)
MAX_SIZE = o.value(
    "max-size", "Fail if an archive is larger than this, such as 2G.", o.byte_size, None
)
KEEP_USED = o.switch(
    "keep-used",
    "Keep only the ROCm GPU code that the bundle's commands load. "
    "The archive is smaller, but other work may crash the program.",
)
KEEP_FOR = o.repeated(
    "keep-for",
    "Also keep the code that this command loads, such as `'app --double'`. Needs --keep-used. "
    "Repeatable.",
    _command,
)
OPTIONS = (ONE_ARCHIVE, NO_THIN, KEEP_USED, KEEP_FOR, FORMAT, NAME, MAX_SIZE)
