"""The nodes of a plan's graph. Ports describe steps, and only the engine runs them.

Steps name files by their paths on the host. In a command, each `Path` is replaced by the path
that the container sees, and the engine mounts what it must; a `str` is passed on untouched.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar, cast
from urllib.parse import unquote, urlsplit

from rocmports.config.options import address
from rocmports.config.settings import Settings
from rocmports.gpus.virtual.driver import Rehearsal, VirtualGpus
from rocmports.gpus.virtual.emulator.emulation import Emulation
from rocmports.plan.alone import Alone
from rocmports.plan.describe import Keyed, described
from rocmports.results.model import Case, Division, Verdict
from rocmports.system import files, streams
from rocmports.text import hide_credentials, slug

if TYPE_CHECKING:
    from rocmports.system.root import Root

HOUR = 3600.0
"""An hour in seconds, for time limits."""
TEST_FAILURE = (1, 8)
"""The exit statuses by which most test runners, and CTest, say that a test has failed."""
PYTHON_TEST = r"(^|/)(tests?/.*|conftest|test_[^/]*|[^/]*_test)\.py$"
"""Matches the files of which `BuildFolder.spares_tests` speaks."""
_PACKAGED = Path(__file__).parents[1] / "_docker"
DOCKER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "docker"
"""The folder of the shipped Dockerfiles."""

Blame = Literal["failed", "infra"]
Arg = str | Path | tuple[str | Path, ...]
"""One word of a command. A tuple's items are joined: `("--prefix=", folder)`."""
Word = TypeVar("Word", bound=Arg)


def parts(arg: Arg) -> tuple[str | Path, ...]:
    """Return the pieces of a word."""
    return arg if isinstance(arg, tuple) else (arg,)


def paths_in(words: Iterable[Arg]) -> list[Path]:
    return [part for word in words for part in parts(word) if isinstance(part, Path)]


def moved(word: Word, places: Mapping[Path, Path]) -> Word:
    """Return a word in which each path below one of `places` lies below that one's new place."""

    def move(part: str | Path) -> str | Path:
        for old, new in places.items():
            if isinstance(part, Path) and part.is_relative_to(old):
                return new / part.relative_to(old)
        return part

    return cast(Word, type(word)(map(move, word)) if isinstance(word, tuple) else move(word))


class _Word(tuple[str | Path, ...]):
    """Joined pieces. In an f-string they read as one word, and not as a tuple."""

    def __str__(self) -> str:
        return "".join(map(str, self))


def join(*args: Arg) -> Arg:
    """Return several pieces as one word, in which each `Path` is still translated for a container.

    Write `join("-I", folder)`. An f-string would freeze the host's name for the folder.
    """
    return _Word(part for arg in args for part in parts(arg))


@dataclass(frozen=True, kw_only=True, eq=False)
class Step(Keyed):
    """A node of the plan. It runs once all of its `needs` have passed."""

    name: str
    needs: tuple["Step", ...] = ()
    outputs: tuple[Path, ...] = ()
    """The files and folders that the step makes. Tests have none.

    The step is cached while they exist and its key is unchanged. They are removed before it runs
    again.
    """
    amended: tuple[Path, ...] = ()
    """Outputs that later steps add to. Such a change does not make this step run again."""
    workspace: Path | None = None
    """A folder that is made first. A step with outputs has it to itself."""
    timeout: float = HOUR
    heavy: bool = False
    """The step uses every core, so no other heavy step runs at the same time."""
    disk_gib: int = 0
    """For a long build, an estimate of what it adds to an empty cache. A run states it first."""
    early: bool = False
    """A quick check that goes first. Until it ends, no heavy step starts that is not early too."""
    fetches: bool = False
    """The step downloads what later steps use, so `fetch` runs it to prepare for --offline."""
    resolves: bool = False
    """The step runs every time.

    Steps that need it run again when its verdict's `digest` changes.
    """
    pure: bool = False
    """The step has no outputs, but its verdict depends only on its key, and is cached."""
    blame: Blame = "failed"
    """Whether a failure counts as `failed` (the code under test) or as `infra` (the machine)."""

    @property
    def prerequisites(self) -> tuple["Step", ...]:
        return self.needs

    def recipe(self) -> object:
        """Return what the step does, as values with a stable `repr`."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        """A name that is equal for steps that do the same. A plan runs each key once."""
        # A test's verdict depends on its limit. What a build makes does not.
        judged = () if self.outputs else (self.timeout, self.blame, self.pure)
        needs = [need.key for need in self.prerequisites]
        return files.digest(self.recipe(), products_of(self), judged, needs)

    def identity(self, *, captured: bool) -> object:
        # A closure may hold the very step that it belongs to, whose key is not known yet.
        return (self.name, products_of(self)) if captured else self.key


@dataclass(frozen=True, kw_only=True, eq=False)
class Download(Step):
    """Fetch `url` to `path`. Without `sha256`, the lock file pins what first arrives."""

    url: str
    path: Path
    sha256: str | None = None
    link: str | None = None
    """If set, `url` is an index page, and this pattern picks the newest matching file on it.

    The file is then also linked beside `path` under its own name.
    """

    def recipe(self) -> object:
        return self.url, self.link, self.sha256


def download(
    settings: Settings, url: str, sha256: str | None = None, link: str | None = None
) -> Download:
    """Return the step that fetches `url` to its place in the cache."""
    name = slug(unquote(urlsplit(address(url)).path.rstrip("/").rpartition("/")[2]))
    path = settings.cache / "downloads" / files.digest(hide_credentials(url), link) / name
    return Download(name=f"download {name}", url=url, path=path, sha256=sha256, link=link)


@dataclass(frozen=True, kw_only=True, eq=False)
class Clone(Step):
    """Check out `ref` of a git repository, with its submodules, at `path`."""

    url: str
    ref: str
    path: Path
    submodules: bool = True
    """Whether the submodules are fetched."""
    shallow: bool = False
    """Fetch only the one commit from a server. If `ref` is a tag, the tag is fetched too."""
    ref_from: Step | None = None
    """A step in `needs` that gives the ref as its verdict's `digest`.

    `ref` is then only a label.
    """
    flag: str = "--ref"
    """The flag that chooses another ref, for messages."""

    def recipe(self) -> object:
        return self.url, self.ref, self.submodules, self.shallow


@dataclass(frozen=True, kw_only=True, eq=False)
class Copy(Step):
    """Keep an exact, patched copy of `tree` at `path`."""

    tree: Path
    path: Path
    patches: tuple[Path, ...] = ()
    subfolder: str = ""
    """Where `tree` lies in its git repository. It then lies there in `path` too."""

    def recipe(self) -> object:
        return self.tree, self.path, self.patches, self.subfolder


@dataclass(frozen=True, kw_only=True, eq=False)
class Image(Step):
    """A base image. A local copy is used; otherwise it is pulled, or for Debian bootstrapped."""

    reference: str = ""

    @property
    def tag(self) -> str:
        return self.reference

    def recipe(self) -> object:
        return self.tag


@dataclass(frozen=True, kw_only=True, eq=False)
class Layer(Image):
    """A Dockerfile built over `parent`, which it gets as the argument BASE."""

    repository: str
    dockerfile: Path
    parent: Image | None
    args: Mapping[str, str] = field(default_factory=dict)
    context: Mapping[str, Path | Step] = field(default_factory=dict)
    """Files and folders for COPY, by their name there. A step stands for what it makes."""
    urls: tuple[str, ...] = ()
    """Addresses that its build reads; they must answer before anything is built."""
    timeout: float = 6 * HOUR

    @property
    def prerequisites(self) -> tuple[Step, ...]:
        made = (item for item in self.context.values() if isinstance(item, Step))
        return (*filter(None, [self.parent]), *made, *self.needs)

    @cached_property
    def tag(self) -> str:
        context = {name: _described_context(item) for name, item in self.context.items()}
        parent = self.parent and self.parent.tag
        made_of = content(self.dockerfile), parent, dict(self.args), context
        repository = re.sub(r"[^a-z0-9.]+", "-", self.repository.lower())
        return f"rocmports/{repository}:{files.digest(made_of)}"


def _described_context(item: Path | Step) -> object:
    if isinstance(item, Download | Clone):  # Their place in the cache differs between machines.
        return item.recipe()
    return item.key if isinstance(item, Step) else content(item)


def own_folder(step: Step) -> Path | None:
    """Return the folder of a step that is a build."""
    return step.build.path if isinstance(step, Command) and step.build else None


def products_of(step: Step) -> tuple[Path, ...]:
    """Return the files and folders that a step makes. A build's folder stands for all in it."""
    if folder := own_folder(step):
        return folder, *(path for path in step.outputs if not path.is_relative_to(folder))
    return (step.path,) if isinstance(step, Download | Clone | Copy) else step.outputs


def product_of(step: Step) -> Path:
    """Return the file or folder that a step makes, or the first of several."""
    if isinstance(step, Copy):
        return step.path / step.subfolder
    return (step.outputs or products_of(step))[0]


@dataclass(frozen=True)
class Output:
    """What a finished command left."""

    status: int
    log: Path
    """A private file that holds `text`, with secrets not masked. It is deleted after the step."""
    folder: Path
    """The step's own folder in the run folder: `OUT` in its arguments."""
    to_host: Callable[[str], Path] = Path
    """Translates a path that the command printed into the host's path."""
    start: int = 0
    """Where in the log the command's own output begins, in bytes."""
    timed_out: str = ""
    """The message of its time limit, if that ended it."""

    @property
    def text(self) -> str:
        """The command's log: a line that shows the command, and then all that it printed."""
        return "".join(streams.pieces(self.log))

    @property
    def printed(self) -> str:
        """What the command printed, without the line that shows the command itself."""
        return "".join(self.pieces())

    def pieces(self) -> Iterator[str]:
        """Yield `printed` in pieces of about 1 MiB, which may end anywhere."""
        return streams.pieces(self.log, self.start)

    def lines(self) -> Iterator[str]:
        """Yield the lines of `printed`, in little memory. One of over 1 MiB may come in pieces."""
        return streams.lines(self.pieces())

    def matches(self, pattern: str | re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Yield each match in `printed`, in little memory. A match may span up to 64 KiB.

        Keep its groups, and not the match, which holds a whole piece.
        """
        return streams.matches(re.compile(pattern), self.pieces())

    def cases(self, name: str) -> list[Case]:
        """Return the tests of a JUnit file in `folder`, or none if there is no such file."""
        from rocmports.results import junit

        return junit.read(self.folder / name) if (self.folder / name).exists() else []


OUT = Path("/@out")
"""In a command, an empty folder that is kept with the run: `OUT / "results.xml"`."""


def _one_output(output: Output) -> Iterable[tuple[str, str]]:
    return (("", line) for line in output.lines())


@dataclass(frozen=True)
class BuildFolder:
    """The folder of one build. It is reused whole, or else emptied."""

    path: Path
    source: Path | None = None
    """What is copied to its subfolder `source`."""
    start: Path | None = None
    """What its subfolder `build` starts as a copy of, for a tool that builds in the source."""
    commands: Sequence[Sequence[Arg]] = ()
    """What runs before the step's own `argv`, such as CMake's configuration."""
    spares_tests: bool = False
    """Whether it is reused after an edit to a Python test in `start` that it has not opened."""

    @property
    def opened(self) -> Path:
        """The JSON file in which a build that `spares_tests` lists those that it has opened."""
        return self.path / "opened.json"

    @property
    def copies(self) -> dict[Path, Path]:
        """Each folder in it that starts as a copy, with its original."""
        originals = {self.path / "source": self.source, self.path / "build": self.start}
        return {copy: original for copy, original in originals.items() if original}

    def in_its_source(self, word: Word) -> Word:
        """Return a word in which each path in `source` leads to this build's copy of that."""
        return moved(word, {self.source: self.path / "source"}) if self.source else word


@dataclass(frozen=True, kw_only=True, eq=False)
class Command(Step):
    """Run a program in `image`, or on the host if there is none."""

    argv: Sequence[Arg]
    image: Image | None
    env: Mapping[str, Arg] = field(default_factory=dict)
    cwd: Path | str = OUT
    writable: tuple[Path, ...] = ()
    """Folders that it may write to, and that keep what it writes. They are made if absent."""
    network: bool = True
    """With False, its container has no network. On the host, this cannot be enforced."""
    gpus: int = 0
    """How many GPUs of the target `gfx` it needs; without them it is not run."""
    gfx: str = ""
    probe: Path | None = None
    """A program that must pass on those GPUs first."""
    virtual_gpus: VirtualGpus | None = None
    """Its virtual or emulated GPUs, if it has some. It then locks no real GPU."""
    test_outputs: Callable[[Output], Iterable[tuple[str, str]]] = _one_output
    """For a test runner, yields the name and the output of each program that it started.

    This attributes an emulated GPU's reports to tests. An output may come whole, or line by line. A
    program's tests are named NAME, NAME/TEST or NAME::TEST.
    """
    evidence_run: bool = False
    """For a benchmark: it runs twice, first to log its kernel launches, and then to be timed."""
    read: Callable[[Output], Verdict] | None = None
    """Turns the output into a `Verdict`. An unexplained exit status still fails the command."""
    read_finished: Callable[[Output], list[Case]] | None = None
    """After a timeout, this replaces `read`, and returns the tests that had finished.

    Setting it marks the command as a test runner, so a rehearsal judges each test separately.
    """
    failure_statuses: Collection[int] = TEST_FAILURE
    """The exit statuses that mean "a test failed". Any other but 0 is a failure of its own."""
    review: Callable[[Output, Verdict], Verdict] | None = None
    """May change the verdict, once the exit status has been accounted for."""
    tool_checks: Sequence[Sequence[Arg]] = ()
    """Commands such as `ctest --version`, which run after a failure.

    If one of them fails too, the outcome is `infra`.
    """
    build: BuildFolder | None = None
    """Its own folder, if it is a build."""
    setup: Sequence[Sequence[Arg]] = ()
    """Commands that run before `argv`, with the same variables and copies of folders."""
    given_files: Mapping[str, str] | None = None
    """Files to write into `OUT` first, as name and text, for input too long for a command line."""
    divide: Callable[[Output], Division | None] | None = None
    """For a command that runs only the tests of `job.shard`: returns how it split them."""
    list_tests: Sequence[Arg] = ()
    """A command that lists the tests, just before `argv` runs.

    `divide` then reads this command's output, and may write files to `OUT`. If this shard gets no
    test, `argv` does not run.
    """
    alone: Alone | None = None
    """`bundle.trial` sets it: the command sees only an archive, and the inputs that it names."""
    conduct: Callable[["Runtime", "Command", Callable[["Command"], Verdict]], Verdict] | None = None
    """Runs the command in a custom way, and returns its verdict.

    It gets the `Runtime`, the command, and a function that runs a command.
    """

    @property
    def prerequisites(self) -> tuple[Step, ...]:
        return (*filter(None, [self.image]), *self.needs)

    @property
    def rehearsal(self) -> Rehearsal | None:
        """Its virtual GPUs, if it is a rehearsal. Only a test runner is then read."""
        return self.virtual_gpus if isinstance(self.virtual_gpus, Rehearsal) else None

    @property
    def emulation(self) -> Emulation | None:
        """Its emulated GPUs, if it has some."""
        return self.virtual_gpus if isinstance(self.virtual_gpus, Emulation) else None

    @property
    def computes_on_gpus(self) -> bool:
        """Whether it has real or emulated GPUs, and so must launch a kernel."""
        return self.emulation.judged if self.emulation else self.gpus > 0

    @property
    def commands(self) -> list[Sequence[Arg]]:
        """All that it runs, in order."""
        listing = [self.list_tests] if self.list_tests else []
        return [*(self.build.commands if self.build else ()), *self.setup, *listing, self.argv]

    @property
    def paths(self) -> list[Path]:
        words = (*chain(*self.commands), *self.env.values(), self.cwd)
        if gpus := self.virtual_gpus:
            words += (*gpus.tools, gpus.machine)
        return paths_in(words)

    def recipe(self) -> object:
        words = list(self.argv), dict(self.env), self.cwd
        return words, described(self.other_fields())

    def other_fields(self) -> dict[str, object]:
        """Return the fields that are set, other than its command line and its image."""
        return {f.name: v for f in _OTHER_FIELDS if (v := getattr(self, f.name)) != f.default}


_OTHER_FIELDS = [
    item
    for item in fields(Command)
    if item not in fields(Step) and item.name not in ("argv", "env", "cwd", "image")
]


class Runtime(Protocol):
    """What a `Call` may ask of the engine."""

    folder: Path
    """The step's own folder in the run folder."""

    @property
    def cores(self) -> int: ...

    def say(self, line: str) -> None:
        """Add a line to the step's log. Raises once the run is interrupted or out of time."""

    def root(self) -> "Root":
        """Return the file system of the step's image, or of the host, with the engine's mounts."""

    def inside(self, arg: Arg) -> str:
        """Return a path as it is named in `root()`."""

    def verdict(self, step: Step) -> Verdict:
        """Return the verdict of a step in this step's `needs`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Call(Step):
    """Call a function on the host. It fails by raising an `Error`, or with a failed case.

    If it raises `Unsupported`, the suites that need it are `unsupported`.
    """

    function: Callable[[Runtime], Verdict | None]
    """Any callable. Its bound arguments and the values that it captures are part of the key."""
    image: Image | None = None

    @property
    def prerequisites(self) -> tuple[Step, ...]:
        return (*filter(None, [self.image]), *self.needs)

    def recipe(self) -> object:
        return described(self.function)


def content(path: Path) -> object:
    """Return a description of what a small file or folder holds."""
    if not path.is_dir():
        return files.sha256(path)
    found = (item for item in sorted(path.rglob("*")) if "__pycache__" not in item.parts)
    return [(str(item.relative_to(path)), files.sha256(item)) for item in found if item.is_file()]


def walk(steps: Iterable[Step], stop: Callable[[Step], object] = lambda _: False) -> Iterator[Step]:
    """Yield `steps` and all that they need, each key once, and each after its needs.

    The needs of a step for which `stop` is true are left out.
    """
    seen: set[str] = set()

    def visit(step: Step) -> Iterator[Step]:
        if step.key not in seen:
            seen.add(step.key)
            for need in () if stop(step) else step.prerequisites:
                yield from visit(need)
            yield step

    for step in steps:
        yield from visit(step)


def builds_among(needs: Iterable[Step]) -> list[BuildFolder]:
    """Return the builds that `needs` are or lead to, without those that these builds need."""
    found = (step.build for step in walk(needs, stop=own_folder) if isinstance(step, Command))
    return list(filter(None, found))
