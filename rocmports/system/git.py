"""Asks git about a folder, and says where a source came from in terms that are safe to publish."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rocmports.system import own_files, process

GIT = ("git", "-c", "safe.directory=*", "--no-optional-locks")
APPLY = (f"--git-dir={os.devnull}", "apply")
"""Inside some other repository, git would take a patch's paths as that one's, and skip them."""
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def ask_git(folder: Path, *argv: str) -> str | None:
    """Return what git prints about `folder`, or None if it fails."""
    return process.ask(*GIT, "-C", folder, *argv, timeout=600, env=own_environment())


@cache
def subfolder_of(folder: Path) -> str:
    """Return where a folder lies in the work tree that tracks it, such as `app/`, or nothing."""
    prefix = ask_git(folder, "rev-parse", "--show-prefix")
    return prefix if prefix and ask_git(folder, "ls-files") else ""


def own_environment() -> dict[str, str]:
    """In one of git's hooks, variables would turn it to the repository that runs the hook."""
    return {name: text for name, text in os.environ.items() if name not in _OTHER_REPOSITORY}


@dataclass(frozen=True)
class Provenance:
    """What is known of a source. A field is empty or None where it cannot be told."""

    url: str = ""
    commit: str = ""
    modified: bool | None = None


def provenance(folder: Path) -> Provenance:
    """Ask git about a checkout. A folder of which git tracks nothing has no provenance."""
    commit = ask_git(folder, "rev-parse", "--verify", "HEAD")
    if not commit or not ask_git(folder, "ls-files"):
        return Provenance()
    changes = ask_git(folder, "status", "--porcelain", "--untracked-files=no", "--", ".")
    new = (ask_git(folder, "ls-files", "-z", "--others", "--exclude-standard") or "").split("\0")
    modified = bool(changes) or not all(own_files.is_ours(folder, name) for name in new[:-1])
    return Provenance(public_url(str(folder)), commit, None if changes is None else modified)


def public_url(address: str) -> str:
    """Return a repository's address without credentials. A local one is known by its origin."""
    local = Path(address.removeprefix("file://"))
    if local.is_absolute():
        address = ask_git(local, "config", "--get", "remote.origin.url") or ""
    if found := re.match(r"(?!file:)([a-z+]+://)(?:[^/]*@)?([^?#]+)", address, re.I):
        return found[1] + found[2]
    if found := re.fullmatch(r"(?:[^/]*@)?([\w.-]+):(?!//)/?(.+)", address):  # As scp writes it.
        return f"ssh://{found[1]}/{found[2]}"
    return ""
