"""Has git describe a copy of a source as it describes the original, so that versions are right.

The copy gets the history, the branch, the tags and the index. It gets no remotes and no hooks,
and so no credentials. The objects lie once beside it, and builds' copies of it borrow them too.
"""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rocmports.system import files
from rocmports.system.git import ask_git

_SETTINGS = ("abbrev", "autocrlf", "eol", "filemode", "ignorecase", "symlinks")
"""Those of git's `core` settings that decide how it names a commit, and what it calls modified."""


@dataclass(frozen=True)
class Repository:
    """The repository that tracks a source, or one of its submodules."""

    place: str
    """The submodule's path in the source, or nothing."""
    folder: Path
    objects: Path
    index: Path
    shallow: Path
    commit: str
    branch: str
    tags: str
    staged: str

    @property
    def identity(self) -> object:
        return self.place, self.commit, self.branch, self.tags, self.staged, self.shallow.exists()


def of_all(top: Path, submodules: Sequence[str], subfolder: str) -> list[Repository]:
    """Return the repositories of a source, which is the `subfolder` of `top`."""
    places = ["", *(name for name in submodules if (top / name / ".git").exists())]
    found = (_of(top / place, place, "" if place else subfolder) for place in places)
    return list(filter(None, found))


def _of(folder: Path, place: str, subfolder: str) -> Repository | None:
    paths = (word for name in ("objects", "index", "shallow") for word in ("--git-path", name))
    about = ask_git(
        folder, "rev-parse", *paths, "--show-cdup", "HEAD", "--symbolic-full-name", "HEAD"
    )
    if not about:
        return None
    objects, index, shallow, way_up, commit, branch = about.split("\n")
    if way_up:  # The repository is one around the folder.
        return None
    modified = _names(folder, "--modified") if subfolder else ()
    uncopied = [name for name in modified if not name.startswith(subfolder)]
    return Repository(
        place=place,
        folder=folder,
        objects=folder / objects,
        index=folder / index,
        shallow=folder / shallow,
        commit=commit,
        branch=branch,
        tags=ask_git(folder, "show-ref", "--tags") or "",
        staged=files.digest(_names(folder, "--stage"), uncopied),
    )


def _names(folder: Path, flag: str) -> list[str]:
    return (ask_git(folder, "ls-files", "-z", flag) or "").split("\0")[:-1]


def reproduce(
    repositories: Sequence[Repository], copy: Path, subfolder: str, replaced: Sequence[str]
) -> None:
    """Give `copy` its `.git` folders. `replaced` are links that it holds as files or folders."""
    store = copy.with_name(f"{copy.name}.objects")
    _gather_objects(repositories, store)
    for each in repositories:
        _write(each, copy / each.place / ".git", store)
    if repositories and not repositories[0].place:
        _hide_differences(repositories[0].folder, copy, subfolder, replaced)


def _gather_objects(repositories: Sequence[Repository], store: Path) -> None:
    wanted: dict[Path, Path] = {}
    for each in repositories:
        counted = ask_git(each.folder, "-c", "core.quotePath=false", "count-objects", "-v") or ""
        borrowed = (Path(line) for line in counted.split("\nalternate: ")[1:])
        for folder in (each.objects, *borrowed):
            found = (*folder.glob("??/*"), *folder.glob("pack/*.pack"), *folder.glob("pack/*.idx"))
            wanted |= {store / path.relative_to(folder): path for path in found}
    for path in set(store.glob("*/*")) - wanted.keys():
        files.remove(path)
    for path, original in wanted.items():
        if not path.exists() or path.stat().st_size != original.stat().st_size:
            files.remove(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, path)


def _write(repository: Repository, git: Path, store: Path) -> None:
    commit, branch = repository.commit, repository.branch
    # The way leads up to the workspace and down again, so that it holds in a build's copy too:
    # that is WORKSPACE/build-X/source, where this one is WORKSPACE/source-X/source.
    up = Path(os.path.relpath(store.parents[1], git / "objects"))
    texts = {
        "HEAD": commit if branch == "HEAD" else f"ref: {branch}",
        "packed-refs": repository.tags,
        "objects/info/alternates": (up / store.parent.name / store.name).as_posix(),
        "config": _config(repository),
        **({} if branch == "HEAD" else {branch: commit}),
    }
    (git / "refs").mkdir(parents=True)
    for name, text in texts.items():
        (git / name).parent.mkdir(parents=True, exist_ok=True)
        (git / name).write_bytes(os.fsencode(text and f"{text}\n"))
    shared = repository.index.parent.glob("sharedindex.*")
    for path in filter(Path.exists, (repository.index, repository.shallow, *shared)):
        shutil.copy2(path, git)


def _config(repository: Repository) -> str:
    listed = ask_git(repository.folder, "config", "--get-regexp", r"^core\.") or ""
    given = (line.removeprefix("core.").partition(" ") for line in listed.splitlines())
    lines = [f"{name} = {json.dumps(value)}" for name, _, value in given if name in _SETTINGS]
    # Copies keep sizes and times, so by those alone the index stays valid in each.
    lines += ["checkStat = minimal", "trustctime = false", "repositoryformatversion = 1"]
    if len(repository.commit) == 64:
        lines += ["[extensions]", "objectformat = sha256"]
    return "\n".join(["[core]", *lines])


def _hide_differences(top: Path, copy: Path, subfolder: str, replaced: Sequence[str]) -> None:
    """Keep git from taking for modified what differs only because this is a copy."""
    if not (subfolder or replaced):
        return
    unmodified = set(_names(top, "--cached")).difference(_names(top, "--modified"))
    names = [name for name in unmodified if name in replaced or not name.startswith(subfolder)]
    for start in range(0, len(names), 500):
        ask_git(copy, "update-index", "--skip-worktree", "--", *names[start : start + 500])
