"""Lets a build be reused after an edit to a Python test that it did not open.

The build's key leaves out the contents of the tests, and git's state. The build lists which of
those it has opened, and only they are compared. A new or removed test counts as any change does.
"""

import json
import re
import stat
from collections.abc import Mapping
from contextlib import suppress

from rocmports.cache import manifests
from rocmports.plan.steps import PYTHON_TEST, BuildFolder, Command, Copy, Step
from rocmports.system import files
from rocmports.system.git import ask_git

_GIT = ".git"


def _folder(step: Step) -> BuildFolder | None:
    build = step.build if isinstance(step, Command) else None
    return build if build and build.spares_tests else None


def source_of(step: Step) -> Copy | None:
    """Return the step that copies the source, if `step` is a build that spares tests."""
    folder = _folder(step)
    copies = (need for need in step.needs if isinstance(need, Copy))
    return next((copy for copy in copies if folder and copy.path == folder.start), None)


def _tests(manifest: manifests.Manifest) -> dict[str, manifests.Original]:
    """Some tools copy an empty file without opening it."""
    return {
        name: each
        for name, each in manifest.originals.items()
        if re.search(PYTHON_TEST, name) and stat.S_ISREG(each.state.mode) and each.state.size
    }


def all_else(copy: Copy) -> str:
    """Return a fingerprint of all that a build can see of the source without opening a test."""
    manifest = manifests.read(copy.path)
    tests = _tests(manifest)
    seen = (
        (name, each.state.mode) if name in tests else (name, each.content, each.state)
        for name, each in sorted(manifest.originals.items())
    )
    return files.digest([*seen], [*map(files.sha256, copy.patches)], bool(manifest.version))


def states(step: Step) -> dict[str, str]:
    """Return what `all_else` leaves out. git tells an edit by a file's size alone."""
    if not (copy := source_of(step)):
        return {}
    manifest = manifests.read(copy.path)
    found = {name: files.digest(it.content, it.state) for name, it in _tests(manifest).items()}
    status = manifest.version and ask_git(copy.path, "--no-optional-locks", "status", "--porcelain")
    return {**found, _GIT: files.digest(manifest.version, status)}


def changed(step: Step, before: Mapping[str, str]) -> bool:
    """Tell whether the build may have seen something whose state is no longer as `before`."""
    if not (folder := _folder(step)):
        return False
    try:
        opened = json.loads(folder.opened.read_bytes())
    except (OSError, ValueError):
        return True
    now = states(step) if opened else {}
    return any(now.get(name) != before.get(name) for name in opened)


def put_aside(step: Step) -> None:
    """Keep the list of the last incremental build, for the next one to add to."""
    if folder := _folder(step):
        with suppress(FileNotFoundError):
            folder.opened.replace(f"{folder.opened}.earlier")
