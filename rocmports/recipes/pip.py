"""Makes Python environments, whose packages are resolved and downloaded in steps of their own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rocmports.errors import Failed, Infra
from rocmports.plan import variables
from rocmports.plan.job import Job, Source
from rocmports.plan.steps import HOUR, OUT, Arg, BuildFolder, Command, Image, Output, Step
from rocmports.recipes.builds import build_variables, cmake_launchers, folder_for
from rocmports.recipes.pythons import fetch_python
from rocmports.results.model import Verdict
from rocmports.system import files
from rocmports.system.mirrors import Mirrors

_SCRIPTS = Path(__file__).with_name("pip_scripts")


@dataclass(frozen=True)
class Installed:
    """A clean Python environment with wheels in it."""

    step: Command
    """What a step that uses `python` needs."""
    python: Path


@dataclass(frozen=True)
class Downloaded:
    step: Command
    folder: Path
    """It holds the files that `pip_scripts/download.py` describes."""


@dataclass(frozen=True)
class Pip:
    """One Python and its pip."""

    job: Job
    image: Image | None
    interpreter: Arg = "python3"
    needs: Sequence[Step] = ()
    """What puts `interpreter` there."""
    system_packages: bool = False
    env: Mapping[str, Arg] = field(default_factory=dict)
    """Variables for the packages that pip must build."""
    label: str = ""
    """The end of its steps' names."""
    timeout: float = HOUR

    def _command(self, name: str, *argv: Arg, **more: Any) -> Command:
        job = self.job
        made = job.command(f"{name} {self.label}".strip(), *argv, workspace=job.workspace, **more)
        return replace(made, image=self.image)

    @property
    def cache(self) -> dict[str, Arg]:
        """pip keeps what it has compiled, whichever ROCm, targets and flags that was for."""
        env = variables.for_building({**dict(self.job.settings.env), **self.env})
        name = files.digest(self.job.rocm.name, self.job.targets, env)
        folder = self.job.settings.cache / "compilers" / "pip" / name
        return self.job.defaults({"PIP_CACHE_DIR": folder})

    def make_environment(self, folder: Path) -> list[Arg]:
        sharing = ["--system-site-packages"] if self.system_packages else []
        return [self.interpreter, "-m", "venv", "--clear", *sharing, folder]

    @staticmethod
    def watched(python: Path) -> list[Arg]:
        """Return the command `pip`, for a step that reads its result with `blame_the_network`."""
        return [python, _SCRIPTS / "watched_pip.py", OUT]

    @staticmethod
    def fill_environment(python: Path, downloaded: Downloaded) -> list[Arg]:
        # pip would leave out a wheel whose very version the image has, unless it is forced.
        options = "--no-index", "--no-deps", "--force-reinstall", "--requirement"
        return [python, "-m", "pip", "install", *options, downloaded.folder / "install.txt"]

    @cached_property
    def _own_environment(self) -> Command:
        folder = folder_for(self.job, "pip", self.interpreter, self.system_packages)
        argv = self.make_environment(folder)
        return self._command("set up pip", *argv, needs=self.needs, outputs=[folder], blame="infra")

    def download(
        self,
        purpose: str,
        requires: Sequence[str],
        arguments: Sequence[Arg],
        *,
        needs: Iterable[Step],
        cwd: Path = OUT,
        dependencies: Sequence[str] = (),
    ) -> Downloaded:
        """Return the step that gets all for a `build` or an `install`. It runs every time."""
        job, own = self.job, self._own_environment
        asked = purpose, requires, [*arguments, *dependencies], sorted(self.env.items())
        store = folder_for(job, "downloads", own.outputs[0], asked)
        launchers = cmake_launchers(job)  # They work only in a build's folder.
        env = build_variables(job, {**self.cache, **self.env})
        step = self._command(
            f"download requirements to {purpose}",
            # The whole folder is named, since the script starts others in it.
            *(own.outputs[0] / "bin/python", "-B", (_SCRIPTS, "/download.py"), OUT, store),
            *("offline" if job.settings.offline else "online", purpose),
            *(*requires, "--", *arguments, *map(Mirrors(job.settings.mirror).apply, dependencies)),
            needs=[own, *needs],
            env={name: word for name, word in env.items() if name not in launchers},
            cwd=cwd,
            writable=[store],
            read=_read_download,
            timeout=self.timeout,
        )
        return Downloaded(replace(step, resolves=True, fetches=True), store / "chosen")

    def install(
        self,
        wheels: Path,
        requires: Sequence[str],
        *,
        needs: Sequence[Step],
        source: Source | None = None,
        fetches: bool = True,
        dependencies: Sequence[str] = (),
    ) -> Installed:
        """Install a folder's wheels. Their tests get a copy of `source`, and our import hook."""
        found = self.download("install", requires, [wheels], needs=needs, dependencies=dependencies)
        top = folder_for(self.job, "installed", wheels, found.folder, requires)
        python = top / "venv/bin/python"
        commands = [self.make_environment(top / "venv"), self.fill_environment(python, found)]
        folder = BuildFolder(top, source=source.step.path if source else None)
        if source:
            script, copy = (_SCRIPTS, "/install_hook.py"), folder.in_its_source(source.path)
            commands.append([python, "-IB", script, found.folder / "own.json", copy])
        step = self._command(
            "install the wheels",
            *commands.pop(),
            needs=[*needs, replace(found.step, fetches=fetches)],
            env=self.cache,
            outputs=[top],
        )
        return Installed(replace(step, build=replace(folder, commands=commands)), python)


def install_wheels(
    job: Job,
    folder: Path,
    *,
    needs: Iterable[Step] = (),
    image: Image | None = None,
    python: str = "",
    requires: Sequence[str] = (),
    fetches: bool = True,
    dependencies: Sequence[str] = (),
) -> Installed:
    """Install the wheels in `folder`, with their dependencies, in a clean Python environment.

    It lies in `image`, or else the port's. `python` and `requires` are as for `wheel_build`. With
    `fetches`, the task `fetch` downloads the dependencies, for which it must run `needs`.
    `dependencies` are pip's arguments for those alone, such as `--index-url URL`, to which --mirror
    applies. `requires` still come from pip's own index.
    """
    pip = Pip(job, image or job.image)
    if python:
        fetched = fetch_python(job, python)
        pip = replace(pip, interpreter=fetched.outputs[0] / "bin/python", needs=[fetched])
    return pip.install(folder, requires, needs=[*needs], fetches=fetches, dependencies=dependencies)


def blame_the_network(output: Output) -> Verdict:
    if (note := output.folder / "unreachable.txt").exists():
        raise Infra(note.read_text(encoding="utf-8"))
    return Verdict()


def _read_download(output: Output) -> Verdict:
    if output.status:
        blame_the_network(output)
        raise Failed("pip cannot meet the requirements, though its index answers. See the log.")
    return Verdict(digest=(output.folder / "digest.txt").read_text(encoding="utf-8"))
