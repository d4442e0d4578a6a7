"""Makes Python environments, whose packages are resolved and downloaded in steps of their own."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rocmports.errors import Failed, Infra, Unsupported
from rocmports.plan import variables
from rocmports.plan.job import Job, Source
from rocmports.plan.steps import HOUR, OUT, Arg, BuildFolder, Command, Image, Output, Runtime, Step
from rocmports.recipes import pytorch
from rocmports.recipes.builds import build_variables, cmake_launchers, folder_for
from rocmports.recipes.pythons import fetch_python
from rocmports.results.model import Verdict
from rocmports.rocm.releases import Release
from rocmports.system import files
from rocmports.system.mirrors import Mirrors

_SCRIPTS = Path(__file__).with_name("pip_scripts")
_Run = Callable[[Command], Verdict]
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[= ]*(.*)")


def script(name: str) -> Arg:
    """Return the path of one of our scripts. It names their whole folder, since they use others."""
    return _SCRIPTS, f"/{name}"


def words_of(requires: Iterable[str]) -> Iterator[str]:
    """Yield pip's arguments for requirements that are written as a requirements file has them."""
    last = ""
    for text in requires:
        if option := _OPTION.fullmatch(text):
            yield from filter(None, option.groups())
        else:
            is_value = last in ("-r", "--requirement", "-c", "--constraint")
            yield from ("-r", text) if text.endswith(".txt") and not is_value else (text,)
        last = text


@dataclass(frozen=True)
class Installed:
    """A clean Python environment with wheels in it."""

    step: Command
    """Add this to the `needs` of any step that uses `python`."""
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

    @staticmethod
    def watched(python: Path, downloaded: Downloaded) -> list[Arg]:
        """Return the command `pip`, for a step that reads its result with `blame_the_network`."""
        return [python, "-B", script("watched_pip.py"), OUT, downloaded.folder / "pytorch.json"]

    @cached_property
    def _own_environment(self) -> Command:
        folder = folder_for(self.job, "pip", self.interpreter, self.system_packages)
        sharing = ["--system-site-packages"] if self.system_packages else []
        argv = self.interpreter, "-m", "venv", "--clear", *sharing, folder
        return self._command("set up pip", *argv, needs=self.needs, outputs=[folder], blame="infra")

    def download(
        self,
        purpose: str,
        requires: Sequence[str],
        arguments: Sequence[Arg],
        *,
        needs: Iterable[Step] = (),
        cwd: Path = OUT,
        dependencies: Sequence[str] = (),
    ) -> Downloaded:
        """Return the step that gets all for an `install` or a build. It runs every time."""
        job, own = self.job, self._own_environment
        mirrored = Mirrors(job.settings.mirror).apply
        asked = purpose, requires, [*arguments, *dependencies], sorted(self.env.items())
        store = folder_for(job, "downloads", own.outputs[0], asked)
        torch = _PyTorch(job.release, job.rocm.package_index, job.targets, job.settings.mirror)
        launchers = cmake_launchers(job)  # They work only in a build's folder.
        env = build_variables(job, {**self.cache, **self.env})
        step = self._command(
            f"download requirements to {purpose}",
            *(own.outputs[0] / "bin/python", "-B", script("download.py"), OUT, store),
            *("offline" if job.settings.offline else "online", torch.argument),
            *(purpose, *map(mirrored, words_of(requires))),
            *("--", *arguments, *map(mirrored, dependencies)),
            needs=[own, *needs],
            env={name: word for name, word in env.items() if name not in launchers},
            cwd=cwd,
            writable=[store],
            read=_read_download,
            timeout=self.timeout,
        )
        conduct = partial(_conduct_download, torch, job.check, store / "chosen")
        step = replace(step, resolves=True, fetches=True, conduct=conduct)
        return Downloaded(step, store / "chosen")

    def packages(self, purpose: str, downloaded: Downloaded) -> Installed:
        """Return an environment with just the requirements. Steps that add to it take a copy."""
        own, top = self._own_environment, folder_for(self.job, "packages", downloaded.folder)
        listing = downloaded.folder / "install.txt"
        step = self._command(
            f"set up the environment to {purpose}",
            *copy_of(own.outputs[0] / "bin/python", top / "venv", listing),
            needs=[own, downloaded.step],
            outputs=[top],
            blame="infra",
        )
        return Installed(replace(step, build=BuildFolder(top)), top / "venv/bin/python")

    def install(
        self,
        wheels: Path,
        downloaded: Downloaded,
        *,
        needs: Sequence[Step],
        source: Source | None = None,
    ) -> Installed:
        """Install a folder's wheels. If they were built from `source`, add our import hook."""
        packages = self.packages("install", downloaded)
        top = folder_for(self.job, "installed", wheels, downloaded.folder)
        step = self._command(
            "install the wheels",
            *copy_of(packages.python, top / "venv", wheels, *([source.path] if source else [])),
            needs=[*needs, packages.step],
            outputs=[top],
        )
        return Installed(replace(step, build=BuildFolder(top)), top / "venv/bin/python")


def copy_of(python: Path, environment: Path, *more: Path) -> list[Arg]:
    """Return the command that copies the environment of `python`. `more` is as in its script."""
    return [python, "-IB", script("make_environment.py"), environment, *more]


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

    The environment is in `image`, or else in the port's image. `python` and `requires` are as for
    `wheel_build`. With `fetches`, the task `fetch` runs `needs` and downloads the dependencies.
    `dependencies` are pip arguments that apply only to the wheels' dependencies, such as
    `--index-url URL`. --mirror applies to them. `requires` still come from pip's own index. PyTorch
    is the build for the job's ROCm.
    """
    pip = Pip(job, image or job.image)
    if python:
        fetched = fetch_python(job, python)
        pip = replace(pip, interpreter=fetched.outputs[0] / "bin/python", needs=[fetched])
    needs = [*needs]
    found = pip.download("install", requires, [folder], needs=needs, dependencies=dependencies)
    found = replace(found, step=replace(found.step, fetches=fetches))
    return pip.install(folder, found, needs=needs)


@dataclass(frozen=True)
class _PyTorch:
    """What the place of a job's PyTorch follows from. It is the same in all cells of a build."""

    release: Release
    index: str
    targets: tuple[str, ...]
    mirrors: tuple[tuple[str, str], ...]

    @property
    def argument(self) -> str:
        place = pytorch.place_for(self.release, self.index, self.targets)
        return json.dumps(asdict(replace(place, url=Mirrors(self.mirrors).apply(place.url))))


def _conduct_download(
    stated: _PyTorch, check: Step, chosen: Path, runtime: Runtime, command: Command, run: _Run
) -> Verdict:
    """The user's own ROCm may have any patch level of the release that they name."""
    if stated.release.supplied_by_user and (version := runtime.verdict(check).rocm_version):
        found = replace(stated, release=replace(stated.release, version=version))
        argv = [found.argument if word == stated.argument else word for word in command.argv]
        command = replace(command, argv=argv)
    verdict = blame_the_release(stated.release.name, runtime, command, run)
    if stated.release.distribution and any(chosen.glob("environment/torch-*+rocm*.whl")):
        verdict.warning = (
            f"PyTorch has no build for {stated.release.name} itself. Code that imports it runs on "
            "the ROCm in its wheel, which is AMD's build of the same series."
        )
    return verdict


def blame_the_release(name: str, runtime: Runtime, command: Command, run: _Run) -> Verdict:
    """Conduct a watched pip, which may fail for want of a PyTorch."""
    try:
        return run(command)
    except Failed:
        if not (note := runtime.folder / "lack.txt").exists():
            raise
        lack, _, other_name = note.read_text(encoding="utf-8").partition("\n")
        remedy = "Use another version, Python or release, or name a wheel by its URL."
        if other_name:
            remedy = f"Its index has it as `{other_name}`; require that instead."
        problem = f"ROCm {name} has no build of {lack}, and PyPI's is for CUDA."
        raise Unsupported(f"{problem} {remedy}") from None


def blame_the_network(output: Output) -> Verdict:
    if output.status and (note := output.folder / "unreachable.txt").exists():
        raise Infra(note.read_text(encoding="utf-8"))
    return Verdict()


def _read_download(output: Output) -> Verdict:
    blame_the_network(output)
    if output.status:
        raise Failed("pip cannot meet the requirements, though its index answers")
    return Verdict(digest=(output.folder / "digest.txt").read_text(encoding="utf-8"))
