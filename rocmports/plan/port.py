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
    """Tests that run together, as one matrix entry for each release and GPU target."""

    steps: Callable[["Job"], Iterable["Step"]]
    """Returns the steps that decide the suite's outcome. It may raise `Unsupported`."""
    stages: tuple[Stage, ...] = ("test",)
    """The stages that run the suite by default."""
    gpu: bool = False
    """The suite needs a GPU, and passes only if it launches a kernel."""
    origins: tuple[Origin, ...] = ("prebuilt", "source")
    """What the suite can test. By default it takes the first that the release provides."""
    emulate: bool = False
    """Run the suite on an emulated GPU if `--gpu-policy auto` finds no real one."""


@dataclass(frozen=True, kw_only=True)
class RunTask:
    """A task that runs some of the port's suites. It takes every flag that `PORT.test` takes."""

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
    """The lines to print."""
    document: Mapping[str, object]
    """What --json prints instead."""
    status: int = 0
    refusal: str = ""
    """If set, the input was bad: this is the message, and the exit status is 2."""


@dataclass(frozen=True, kw_only=True)
class QueryTask:
    """A task that only prints an answer, such as one that parses a log. It takes --json."""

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
    """How one project is built, tested and bundled.

    Every port has the suite `image`. The task `PORT.build` runs the suite `build`.
    """

    id: str
    suites: Mapping[str, Suite]
    image: Callable[["Job"], "Image | None"] = lambda job: job.layer()
    named_image: Callable[["Job"], "Image | None"] = lambda job: job.image
    """The image that `PORT.image --image-tag` names, which should work with nothing mounted."""
    offer: Callable[["Release"], Offer] = lambda release: Offer(otherwise="pass --source")
    tracks_variables: bool = False
    """Keep the build folder when --env changes, for a tool such as Bazel that notices that."""
    shallow_clone: bool = False
    """Fetch only one commit from a git URL, for a build that needs no git history."""
    not_on_windows: str = ""
    """If the port is `unsupported` on Windows, the reason."""
    options: Sequence[Option[Any]] = ()
    """Flags of a user's own port. Those of the shipped ports are in their `Entry`."""
    tasks: Sequence[PortTask] = ()
    """Tasks of a user's own port, beyond image, build, test, bundle, shell and exec."""


@dataclass(frozen=True)
class Entry:
    """A port's name, flags and tasks, which can be listed without importing its code."""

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
    """For a YAML port, which has no module: the function that makes the `Port`."""

    def load(self) -> Port:
        if self.make:
            return self.make()
        port = getattr(import_module(self.module), "PORT", None)
        if not isinstance(port, Port):
            raise BadInput(f"{self.module} is not a port. It must define PORT = Port(...).")
        return port
