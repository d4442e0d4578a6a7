"""Finds the first commit of a source at which a test fails, on one release."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.compare.bisect import Bisection, Search, halve_commits
from rocmports.compare.snapshot import Snapshot, reserved
from rocmports.errors import BadInput
from rocmports.fetch import clone
from rocmports.fetch.network import Network
from rocmports.plan import planner
from rocmports.plan.steps import Clone
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files
from rocmports.system.activity import Activity
from rocmports.system.git import ask_git
from rocmports.text import counted, hide_credentials

_EVERY_REF = (
    "+refs/heads/*:refs/remotes/origin/*",
    clone.TAGS,
    "+HEAD:refs/remotes/origin/HEAD",
)


class History:
    """A private clone with the source's whole history, in which commits are checked out."""

    def __init__(self, url: str, path: Path, network: Network, activity: Activity) -> None:
        self.url, self.path, self.network, self.activity = url, path, network, activity
        self._git = clone.Repository(self._step("HEAD"), network, activity, lambda: None)

    def _step(self, ref: str) -> Clone:
        return Clone(name="clone", url=self.url, ref=ref, path=self.path)

    def fetch_between(self, good: str, bad: str) -> tuple[str, str]:
        """Fetch the history, and return the commits that two refs name."""
        if self.path.exists() and self._git.ask("fsck", "--connectivity-only") is None:
            files.remove(self.path)
        self._git.prepare()
        if Path(self.url).is_dir():  # Names such as HEAD~9 mean what they do in the user's folder.
            first, last = (self._in_users_folder(ref) for ref in (good, bad))
            self._fetch(f"+{first}:refs/ends/good", f"+{last}:refs/ends/bad", clone.TAGS)
        else:
            if self._git.is_local or not self.network.offline:
                self._fetch(*_EVERY_REF)
            first, last = (self._in_clone(ref) for ref in (good, bad))
        if first == last:
            raise BadInput(f"{good} and {bad} are the same commit. Name an earlier --good-ref.")
        if self._is_ancestor(last, first):
            raise BadInput(f"--good-ref {good} is later than --bad-ref {bad}. Swap them.")
        if not self._is_ancestor(first, last):
            base = self._git.ask("merge-base", first, last)
            remedy = f"They part at {base}; try that." if base else "A shallow clone needs more."
            raise BadInput(f"--good-ref {good} does not lead to --bad-ref {bad}. {remedy}")
        return first, last

    def _fetch(self, *refs: str) -> None:
        problem = f"git could not fetch the history of {self.url}. Check --source and --mirror."
        flags = "--quiet", "--prune", "--update-shallow"
        self._git.do("fetch", *flags, "--", self._git.url, *refs, problem=problem)

    def _in_users_folder(self, ref: str) -> str:
        folder = Path(self.url)
        if ask_git(folder, "rev-parse", "--show-prefix") != "":
            raise BadInput(
                f"{self.url} is not the top of a git repository. Name that as the source."
            )
        return self._found(ref, ask_git(folder, "rev-parse", "--verify", f"{ref}^{{commit}}"))

    def _in_clone(self, ref: str) -> str:
        names = (f"{name}^{{commit}}" for name in (f"refs/remotes/origin/{ref}", ref))
        commits = (self._git.ask("rev-parse", "--verify", name) for name in names)
        return self._found(ref, next(filter(None, commits), None))

    def _found(self, ref: str, commit: str | None) -> str:
        if not commit:
            raise BadInput(f"{self.url} has no branch, tag or commit {ref}. Check its name.")
        return commit

    def _is_ancestor(self, earlier: str, later: str) -> bool:
        return self._git.ask("merge-base", "--is-ancestor", earlier, later) is not None

    def between(self, goods: Sequence[str], bad: str) -> list[str]:
        """Return the commits that may be the first bad one, the best midpoints first."""
        listed = self._git.ask("rev-list", "--bisect-all", bad, "--not", *goods)
        assert listed, "the bad commit itself is always among them"
        return [line.split()[0] for line in listed.splitlines()]

    def check_out(self, commit: str) -> Path:
        """Return the clone's folder, with the files and submodules of `commit`."""
        clone.clone(self._step(commit), self.network, self.activity, lambda: None)
        return self.path

    def lacking(self, ends: Sequence[str], commit: str) -> list[str]:
        """Return the files that all of `ends` have, and `commit` does not."""
        flags = "diff", "--name-only", "-z", "--no-renames", "--diff-filter=D"
        gone = (set((self._git.ask(*flags, end, commit) or "").split("\0")[:-1]) for end in ends)
        return sorted(set.intersection(*gone))

    def subject(self, commit: str) -> str:
        return self._git.ask("log", "-1", "--format=%s", commit) or ""


def at_bad_end(selection: Selection, good: str, bad: str) -> Selection:
    """Return the selection for the bad commit, or refuse one that cannot be searched."""
    if not good or not bad:
        raise BadInput("bisect needs two commits, as in --good-ref v1.0 --bad-ref main.")
    if "ref" in selection.settings.flags or selection.settings.prebuilt:
        raise BadInput(
            "--good-ref and --bad-ref choose what is built. Leave out --ref, --prebuilt."
        )
    request = selection.but(ref=bad).request()
    cells = planner.plan(request).cells
    if len({cell.release.name for cell in cells}) > 1:
        raise BadInput("commits are searched on one release. Give --rocm one value.")
    if not any(cell.job for cell in cells):
        raise BadInput(f"{cells[0].id} is unsupported: {cells[0].unsupported}.")
    return replace(selection, settings=request.settings)


def bisect_commits(
    selection: Selection, good: str, bad: str, observer: Observer, metric: str = ""
) -> Bisection:
    """Search the commits between two refs. `selection` comes from `at_bad_end`."""
    jobs = (cell.job for cell in planner.plan(selection.request()).cells)
    (source,) = {job.location for job in jobs if job and job.origin == "source"}
    with _history(selection, source) as history:
        first, last = history.fetch_between(good, bad)
        observer.note(f"Searching {counted(len(history.between([first], last)), 'commit')}.")

        held = Snapshot(selection.settings, {str(source): history.check_out(last)})
        selection = held.pinned(selection.but(ref=last), observer)

        def run_on(commit: str, narrowed: Selection) -> Run:
            history.check_out(commit)
            return held.run(narrowed.but(ref=commit), observer)

        sources, lacking = first + last + held.digest, partial(history.lacking, [first, last])
        search = Search(selection, observer, run_on, sources, metric, "-ref", lacking)
        found = search.run(
            first, last, lambda ask: halve_commits(first, last, history.between, ask)
        )
        return replace(found, subject=history.subject(found.suspects[-1]))


@contextmanager
def _history(selection: Selection, source: Path | str) -> Iterator[History]:
    settings = selection.settings
    folder = settings.cache / "sources" / f"bisect-{files.digest(hide_credentials(str(source)))}"
    with reserved(settings, folder), Activity("clone", folder / "git.log") as activity:
        yield History(str(source), folder / "tree", Network(settings), activity)
