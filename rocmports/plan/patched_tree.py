"""Shows a port its checkout as the patches will leave it, before any step has run."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.system import files, ownership, process
from rocmports.system.git import APPLY, ask_git
from rocmports.system.operating import native


def patched_tree(tree: Path, patches: Sequence[Path], workspace: Path, settings: Settings) -> Path:
    """Return a folder in `workspace` with the patched files, and links to the rest of the source.

    If a patch does not apply, that is `tree` itself. The step that copies the source says why.
    """
    if not patches or not all(map(Path.is_file, patches)):
        return tree
    ignored = ask_git(tree, "ls-files", "-zio", "--exclude-standard", "--directory") or ""
    names = sorted(_files(tree, {*settings.written, *map(tree.joinpath, ignored.split("\0"))}))
    patched = sorted(_named_in(patches).intersection(names))
    contents = map(files.sha256, [*patches, *(tree / name for name in patched)])
    # Where links are copies, an edit of any file needs a new folder.
    edits = [files.state(tree / name) for name in names] if native.NAME == "windows" else []
    prefix = f"patched-{files.digest(tree, patches)}"
    folder = workspace / f"{prefix}-{files.digest(names, *contents, edits)}"
    ownership.mark(workspace)
    try:
        if not folder.exists():
            for outdated in set(workspace.glob(f"{prefix}-*")) - {folder}:
                files.remove(outdated)
            with files.replacing(folder) as scratch:
                _fill(scratch, tree, names, patched)
                for patch in patches:
                    process.answer("git", "-C", scratch, *APPLY, patch)
    except process.NoAnswer:
        return tree
    return folder


def _files(tree: Path, avoid: set[Path]) -> Iterator[str]:
    """Yield the name of each file, link and empty folder."""
    for parent, folders, names in os.walk(tree):
        for found in (folders, names):
            found[:] = (
                name for name in found if name != ".git" and Path(parent, name) not in avoid
            )
        links = [name for name in folders if Path(parent, name).is_symlink()]
        prefix = Path(parent).relative_to(tree).as_posix()
        if not folders and not names:
            yield prefix
        yield from (f"{prefix}/{name}".removeprefix("./") for name in (*names, *links))


def _named_in(patches: Sequence[Path]) -> set[str]:
    """Return the files that the patches touch. Reversed, a renamed file has its old name."""
    found = set()
    for patch in patches:
        for direction in ((), ("--reverse",)):
            listed = process.ask("git", *APPLY, "--numstat", "-z", *direction, patch) or ""
            found |= {line.split("\t", 2)[-1] for line in listed.split("\0")}
    return found


def _fill(folder: Path, tree: Path, names: Sequence[str], patched: Sequence[str]) -> None:
    for name in names:
        original, path = tree / name, folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name in patched:
            shutil.copy(original, path, follow_symlinks=False)
        elif original.is_dir() and not original.is_symlink():
            path.mkdir(exist_ok=True)
        else:
            native.link(original.parent.resolve() / original.name, path, path.parent.resolve())
