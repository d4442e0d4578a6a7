"""What the release sessions of noxfile.py need, and a nox that keeps their exit statuses."""

import logging
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import nox
import nox.manifest

from rocmports.config import file
from rocmports.errors import Error, worst
from rocmports.rocm import releases

if TYPE_CHECKING:
    from invoke import Collection

_STARTED_IN = Path.cwd()
"""The user's folder under `rocm-ports-nox`. Plain `nox` has already changed to the noxfile's."""
_statuses: list[int] = []
"""The exit status of each task that a session has run."""


def adjust_nox() -> None:
    """Make nox compare session names as text, and keep it from warning that uv is missing."""
    # nox parses the names as Python, in which test-rocm-7.1 equals test-rocm-7.10.
    normalize = nox.manifest._normalize_arg
    vars(nox.manifest)["_normalize_arg"] = lambda arg: normalize(arg) if "(" in arg else arg
    logging.getLogger("nox").addFilter(lambda record: record.msg != "uv binary not found.")


def rocm_releases() -> list[str]:
    """Return the names of the rows of rocm/releases.yaml and of the user's settings file."""
    try:
        return list(releases.table(file.read(_STARTED_IN)))
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status)


def invoke(session: nox.Session, ns: "Collection", *words: str) -> None:
    """Run a task of `ns`, with the session's own arguments after `words`.

    It runs in this process, because nox kills a child before the child can clean up.
    """
    from rocmports.cli import invoke_adapter

    for library in ("invoke", "urllib3", "docker"):  # nox would show their debugging output.
        logging.getLogger(library).setLevel(logging.WARNING)
    status = invoke_adapter.run(ns, [*words, *_as_flags(session.posargs)])
    _statuses.append(status)
    if status > 128:
        raise KeyboardInterrupt
    if status:
        session.error(f"exit status {status}")


def _as_flags(posargs: Sequence[str]) -> list[str]:
    """The words before the first flag name ports."""
    ports = list(takewhile(lambda word: not word.startswith("-"), posargs))
    return [*(f"--port={port}" for port in ports), *posargs[len(ports) :]]


def main() -> int:
    """Run nox, but exit with the sessions' own status, which nox flattens to 1."""
    try:
        nox.main()
    except SystemExit as exit:
        # To nox, 3 is an unknown session, which is bad input.
        return worst(_statuses) or (2 if exit.code == 3 else int(exit.code or 0))
    return 0
