"""What a port is: its suites, its images and its own tasks. Task listing imports this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from rocmports.config.options import Option
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan.origins import Offer, Origin

if TYPE_CHECKING:
    from rocmports.plan.job import Job
    from rocmports.plan.steps import Image, Step
    from rocmports.rocm.releases import Release

Stage = Literal["image", "build", "test", "bundle"]
"""What a task or session runs. Each suite names the stages that it belongs to."""


@dataclass(frozen=True)
class Suite:
    """One kind of check, which becomes a cell for each release and GPU target."""

    steps: Callable[["Job"], Iterable["Step"]]
    """The steps whose verdicts make up the cell's. It may raise `Unsupported`."""
    stages: tuple[Stage, ...] = ("test",)
    """The sessions and tasks that run it unasked."""
    gpu: bool = False
    """It passes only with evidence that a GPU did the work."""
    origins: tuple[Origin, ...] = ("prebuilt", "source")
    """With no origin given, the first of these that the release offers is used."""
    emulate: bool = False
    """It is quick enough for an emulated GPU, and gets one where `auto` finds no real one."""


@dataclass(frozen=True, kw_only=True)
class RunTask:
    """A task that runs some of the port's cells. It takes every flag that `PORT.test` takes."""

    name: str
    """What follows the port's id and a dot on the command line."""
    help: str
    stage: Stage | None = "test"
    """The stage to run. With None, the task takes --stage."""
    adjust: Callable[[Settings], Settings] = lambda settings: settings
    """Changes the settings first, as in `lambda settings: settings.but(suite="wheel")`."""
    options: Sequence[Option[Any]] = ()
    """Flags that only this task takes."""
    examples: Sequence[str] = ()
    """Arguments to show in its help."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What a `QueryTask` found."""

    lines: Sequence[str]
    """What people are shown."""
    document: Mapping[str, object]
    """What --json prints instead."""
    status: int = 0
    refusal: str = ""
    """If set, the input was bad: this is the message, and the exit status is 2."""


@dataclass(frozen=True, kw_only=True)
class QueryTask:
    """A task that runs no step and only answers, such as one that reads a log. It takes --json."""

    name: str
    """What follows the port's id and a dot on the command line."""
    help: str
    answer: Callable[[Settings], Answer]
    options: Sequence[Option[Any]] = ()
    examples: Sequence[str] = ()
    """Arguments to show in its help."""


PortTask = RunTask | QueryTask


@dataclass(frozen=True, kw_only=True)
class Port:
    """One framework. Every port has the suite `image`; `build` is the one that its build runs."""

    id: str
    suites: Mapping[str, Suite]
    image: Callable[["Job"], "Image | None"] = lambda job: job.layer()
    named_image: Callable[["Job"], "Image | None"] = lambda job: job.image
    """The image that `PORT.image --image-tag` names, which should work with nothing mounted."""
    offer: Callable[["Release"], Offer] = lambda release: Offer(otherwise="pass --source")
    tracks_variables: bool = False
    """Its build tool notices changed variables, as Bazel does, so --env keeps its build folder."""
    shallow_clone: bool = False
    """Its build takes no version from git's history, so of a URL only one commit is fetched."""
    not_on_windows: str = ""
    """Why its cells are `unsupported` on Windows, if they are."""
    options: Sequence[Option[Any]] = ()
    """Flags of a user's own port. Those of the shipped ports are in their `Entry`."""
    tasks: Sequence[PortTask] = ()
    """Tasks of a user's own port, beyond image, build, test, bundle, shell and exec."""


@dataclass(frozen=True)
class Entry:
    """A port as the task list knows it, so that listing tasks imports none of its code."""

    id: str
    module: str
    """The module that defines `PORT`."""
    options: Sequence[Option[Any]] = ()
    tasks: Sequence[PortTask] = ()
    """The `tasks` of a user's `Port`. A shipped port lists its own in an invoke collection."""
    bundles: bool = False
    """Whether a user's port has the task `bundle`."""
    from_user: bool = False
    """Whether the settings file names it."""
    make: Callable[[], Port] | None = None
    """For a port that the settings file spells out, what makes it. It then has no module."""

    def load(self) -> Port:
        if self.make:
            return self.make()
        port = getattr(import_module(self.module), "PORT", None)
        if not isinstance(port, Port):
            raise BadInput(f"{self.module} is not a port. It must define PORT = Port(...).")
        return port
