"""Keeps a clone in the cache at the commit that its ref names now, and repairs a damaged one."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.errors import BadInput, Infra
from rocmports.fetch.network import Network
from rocmports.plan.steps import Clone
from rocmports.system import files, process
from rocmports.system.activity import Activity
from rocmports.system.git import GIT, own_environment
from rocmports.system.operating import native
from rocmports.text import hide_credentials, read_log

_NO_SUCH_REF = "find remote ref|invalid refspec|does not take a path|did not match any"
_UPDATE_SUBMODULES = "update", "--init", "--recursive", "--force", "--jobs=8"
TAGS = "+refs/tags/*:refs/tags/*"


def clone(
    step: Clone,
    network: Network,
    activity: Activity,
    before_writing: Callable[[], None],
    held_at: str = "",
) -> tuple[str, bool]:
    """Bring the clone up to date. Return its commit, and whether its files stayed as they were.

    The caller keeps other writers away. `before_writing` is called before any file changes.
    `held_at` is the commit to take if the ref has moved from it.
    """
    repository = Repository(step, network, activity, before_writing, held_at)
    existed = (step.path / ".git").exists()
    try:
        return repository.update()
    except Infra:
        if not existed or not repository.is_damaged():
            raise
    activity.say("The clone is damaged, so it is made again.")
    before_writing()
    for item in step.path.iterdir():
        files.remove(item)
    return repository.update()


def commit_of(step: Clone, network: Network) -> str:
    """Return the commit that the ref names now, and fetch nothing. A commit's name gives none."""
    ref, url = step.ref, network.mirrored(step.url)
    if step.ref_from or re.fullmatch(r"[0-9a-f]{40}", ref):
        return ""
    env = _environment(network)
    if network.offline and not _is_local(url):
        return process.ask(*GIT, "-C", step.path, "rev-parse", "--verify", "HEAD", env=env) or ""
    try:
        listed = process.answer(*GIT, "ls-remote", "--", url, ref, f"{ref}^{{}}", env=env)
    except process.NoAnswer as error:
        raise Infra(hide_credentials(f"git could not look up {ref} in {url} ({error}).")) from None
    commits = {name: commit for commit, name in map(str.split, listed.splitlines())}
    names = (start + ref for start in ("", "refs/", "refs/tags/", "refs/heads/"))  # As git tries.
    if name := next(filter(commits.get, names), None):
        return commits.get(f"{name}^{{}}", commits[name])
    if re.fullmatch(r"[0-9a-f]{6,}", ref):
        return ""
    raise _no_such_ref(url, step)


def _is_local(url: str) -> bool:
    return url.startswith("file://") or Path(url).is_dir()


def _no_such_ref(url: str, step: Clone) -> BadInput:
    return BadInput(f"{url} has no branch, tag or commit {step.ref}. Check {step.flag}.")


def _environment(network: Network) -> dict[str, str]:
    return {
        **own_environment(),
        **network.mirrors.for_git(os.environ),
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
        "GIT_SSL_CAINFO": str(network.ca_bundle),
        # Given a damaged clone, git must not turn to a repository that holds the cache.
        "GIT_DIR": ".git",
    }


@dataclass
class Repository:
    """The git repository of one clone."""

    step: Clone
    network: Network
    activity: Activity
    before_writing: Callable[[], None]
    held_at: str = ""

    @property
    def url(self) -> str:
        return self.network.mirrored(self.step.url)

    @property
    def is_local(self) -> bool:
        return _is_local(self.url)

    def _has_commit(self) -> bool:
        """Tell whether the ref is a commit's full name, and an earlier fetch has brought it."""
        ref = self.step.ref
        named = re.fullmatch(r"[0-9a-f]{40}", ref) is not None
        return named and self.ask("rev-parse", "--verify", f"{ref}^{{commit}}") == ref

    def prepare(self) -> None:
        """Make the repository if there is none, and remove the locks of a git that was killed."""
        step = self.step
        step.path.mkdir(parents=True, exist_ok=True)
        for stale in (step.path / ".git").rglob("*.lock"):
            stale.unlink()
        self.do("init", "--quiet")
        if native.NAME == "windows":  # Its git would change line ends, and refuse long paths.
            self.do("config", "core.autocrlf", "false")
            self.do("config", "core.longpaths", "true")
        self.do("config", "remote.origin.url", re.sub(r"\*\*\*@", "", hide_credentials(step.url)))

    def update(self) -> tuple[str, bool]:
        step, fetched_mark = self.step, self.step.path / ".git" / "rocmports-fetched"
        step.path.mkdir(parents=True, exist_ok=True)
        head = self.ask("rev-parse", "--verify", "HEAD^{commit}") if fetched_mark.exists() else None
        local = self.is_local
        # Only a commit's name cannot move. A tag can.
        fixed = head and re.fullmatch(r"[0-9a-f]{6,40}", step.ref) and head.startswith(step.ref)
        if self._has_commit():
            commit = step.ref
        elif head and (fixed or head == self.held_at or (self.network.offline and not local)):
            commit = head
        else:
            if not local:
                self.network.need(step.url)
            commit = self._fetch()
        if self.held_at and commit != self.held_at:
            return replace(self, step=replace(step, ref=self.held_at), held_at="").update()
        if commit == head and self.ask("status", "--porcelain", "--ignored") == "":
            return commit, True
        self.before_writing()
        self.prepare()
        fetched_mark.unlink(missing_ok=True)
        self.do("checkout", "--quiet", "--force", "--detach", commit)
        if step.submodules:
            self.do("submodule", "sync", "--quiet", "--recursive")
            self.do("submodule", *_UPDATE_SUBMODULES, *(["--depth=1"] if step.shallow else []))
        self.do("clean", "-qffdx")
        self.do("submodule", "foreach", "--quiet", "--recursive", "git clean -qffdx")
        self.do("diff", "--quiet", "--diff-filter=D")  # A lost object fails no checkout.
        fetched_mark.write_text(commit)
        return commit, False

    def is_damaged(self) -> bool:
        """Tell whether git finds fault with the clone, or with one of its submodules."""
        checks = (["fsck"], ["status"], ["submodule", "foreach", "--recursive", "git fsck"])
        return any(self.ask(*check) is None for check in checks)

    def _fetch(self) -> str:
        """Fetch the ref, and return its commit. No file that is checked out changes."""
        step = self.step
        self.prepare()
        remedy = f"Check the address, {step.flag} and --mirror."
        problem = f"git could not fetch {step.ref} from {self.url}. {remedy}"
        if re.fullmatch(r"[0-9a-f]{6,39}", step.ref):  # No server looks up a shortened name.
            branches = "+refs/heads/*:refs/remotes/origin/*"
            self.do("fetch", "--prune", "--", self.url, branches, TAGS, problem=problem)
            names = [f"refs/remotes/origin/{step.ref}", step.ref]
        else:
            # Builds take their version from the history and its tags.
            is_whole = self.is_local or not step.shallow
            extent = ["--update-shallow", "--prune"] if is_whole else ["--depth=1"]
            tags = [TAGS] if is_whole else []
            self.do("fetch", *extent, "--", self.url, step.ref, *tags, problem=problem)
            if tag := re.match(r"\w+\t+tag '(\S+)' of ", read_log(step.path / ".git/FETCH_HEAD")):
                self.do("update-ref", f"refs/tags/{tag[1]}", "FETCH_HEAD")
            names = ["FETCH_HEAD"]
        for name in names:
            if commit := self.ask("rev-parse", "--verify", f"{name}^{{commit}}"):
                return commit
        self.do("fsck", "--connectivity-only")
        raise _no_such_ref(self.url, self.step)

    def ask(self, *argv: str) -> str | None:
        return process.ask(
            *GIT, "-C", self.step.path, *argv, timeout=600, env=_environment(self.network)
        )

    def do(self, *argv: str, problem: str = "") -> None:
        problem = problem or f"git failed in {self.step.path}; see the log."
        try:
            process.check(
                [*GIT, "-C", self.step.path, *argv],
                self.activity,
                problem,
                env=_environment(self.network),
            )
        except Infra:
            if re.search(_NO_SUCH_REF, read_log(self.activity.log)):
                raise _no_such_ref(self.url, self.step) from None
            raise
