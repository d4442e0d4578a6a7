"""A Python script or module as the subject: its environment, its folder and its command."""

import modulefinder
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from rocmports.bundle.make import TIME_LIMIT
from rocmports.engines.base import Layout
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port
from rocmports.plan.steps import Arg, Call, Command, Image, Runtime, join, moved
from rocmports.recipes import program
from rocmports.recipes.pip import Installed, install_wheels
from rocmports.recipes.pytest import run_pytest
from rocmports.results.model import Verdict
from rocmports.run.any_program import working_copy
from rocmports.run.any_program.requirements import Requirements
from rocmports.run.any_program.working_copy import WorkingCopy
from rocmports.system import files, git

WRITTEN = "written"
"""The folder, beside the command's log, that gets the files that it wrote."""
_START = Path(__file__).with_name("start_python.py")
_MOST_SOURCES = 2000
_OF_THE_KERNEL = Path("/proc"), Path("/sys"), Path("/dev")
_ROOTS_OF_THE_SYSTEM = ("usr", "opt", "bin", "sbin", "lib", "etc", "dev", "proc", "sys")


@dataclass(frozen=True)
class Python:
    """What `python SCRIPT WORDS` or `python -m MODULE WORDS` would run in the folder `here`."""

    script: Path | None
    module: str
    words: Sequence[str]
    requirements: Requirements
    here: Path

    @property
    def is_pytest(self) -> bool:
        return self.module == "pytest"

    @property
    def name(self) -> str:
        return self.script.name if self.script else self.module

    @property
    def packages(self) -> list[str]:
        """What its image needs for an environment, if it has one."""
        return ["python3-venv"] if self.requirements or self.is_pytest else []

    def environment(self, job: Job, image: Image | None) -> Installed | None:
        """Return what installs the requirements. Every script, and both tasks, share it."""
        if not self.packages:
            return None
        shared = Port(id="python", suites={}, image=lambda _: image)
        job = replace(job, port=shared, offer=Offer(prebuilt="wheels"))
        wheels = _gather(job, self.requirements.wheels)
        requires = [*self.requirements.words]
        requires += ["pytest"] if self.is_pytest and "pytest" not in requires else []
        return install_wheels(job, wheels.outputs[0], needs=[wheels], requires=requires)

    def sources(self) -> list[Path]:
        """Return the user's own files that it may import."""
        if not self.script:
            return list(islice(_python_files(self.here), _MOST_SOURCES))
        finder = modulefinder.ModuleFinder([str(self.script.parent)])
        with suppress(Exception):  # Its own Python may be newer, and will say what is wrong.
            finder.run_script(str(self.script))
        named = (getattr(module, "__file__", None) for module in finder.modules.values())
        return list(dict.fromkeys([self.script, *map(Path, filter(None, named))]))

    @cached_property
    def _tops(self) -> list[Path]:
        """The user's folder and the script's, each with the whole of its git repository."""
        tops = {_repository_of(folder) for folder in self._folders}
        return sorted(top for top in tops if tops.isdisjoint(top.parents))

    @property
    def _folders(self) -> list[Path]:
        return [self.here, *([self.script.parent] if self.script else [])]

    def command(self, job: Job, installed: Installed | None, reaction: OnWrongResults) -> Command:
        settings = job.settings
        home = settings.cache / "builds" / f"working-copy-{files.digest(self._tops, job.id)}"
        copy = WorkingCopy(home, self._tops, self._folders, [*settings.written, *_OF_THE_KERNEL])
        words = [moved(self._word(word), copy.places) for word in self.words]
        python: Arg = installed.python if installed else "python3"
        how: dict[str, Any] = {
            "cwd": moved(self.here, copy.places),
            "needs": [installed.step] if installed else [],
            "env": job.defaults({"PYTHONUNBUFFERED": "1"}),
            "gpus": 1,
            "on_wrong_results": reaction,
            "timeout": TIME_LIMIT,
        }
        if self.is_pytest:
            command = run_pytest(job, *words, python=python, **how)
        else:
            subject = [moved(self.script, copy.places)] if self.script else ["-m", self.module]
            if job.emulated:
                how["read"] = partial(program.read, job.suite, "", ())
                how["failure_statuses"] = range(1, 256)
            command = job.command(job.port.id, python, *subject, *words, **how)
        start: list[Arg] = ["python3", _START, ",".join(self.requirements.modules)]
        argv = [*start, *command.argv] if installed else command.argv
        conduct = partial(_in_the_copy, copy, settings.cache)
        return replace(command, argv=argv, writable=(home,), conduct=conduct)

    def _word(self, word: str) -> Arg:
        """Return an argument that names a file as a path, unless it works in the copy as it is."""
        flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        name, colons, test = value.partition("::")
        path = Path(os.path.normpath(self.here / name))
        is_copied = any(map(path.is_relative_to, self._tops))
        if is_copied and not os.path.isabs(name):  # noqa: PTH117
            return word
        is_the_systems = path in (Path("/"), Path("/tmp")) or path.parts[1] in _ROOTS_OF_THE_SYSTEM
        # Path.exists raises for a word that is too long to be a file's name.
        if is_copied or (os.path.exists(path) and not is_the_systems):  # noqa: PTH110
            return join(flag + equals, path, colons + test)
        return word


def _repository_of(folder: Path) -> Path:
    return (folder, *folder.parents)[len(Path(git.subfolder_of(folder)).parts)]


def _python_files(top: Path) -> Iterator[Path]:
    for place, folders, names in islice(os.walk(top), _MOST_SOURCES):
        own = (n for n in folders if n[0] != "." and not Path(place, n, "pyvenv.cfg").exists())
        folders[:] = sorted(own)
        yield from (Path(place, name) for name in sorted(names) if name.endswith(".py"))


def _in_the_copy(
    copy: WorkingCopy,
    cache: Path,
    runtime: Runtime,
    command: Command,
    run: Callable[[Command], Verdict],
) -> Verdict:
    room = working_copy.IN_A_CONTAINER if command.image else working_copy.ON_THE_HOST
    mounted = Layout(cache, runtime.folder).inside if command.image else None
    with copy.made(room, mounted, runtime.folder / WRITTEN) as linked:
        named = {f"LINKED_FOLDER_{n}": path for n, path in enumerate(linked)}  # So it is mounted.
        return run(replace(command, env={**command.env, **named}))


def _gather(job: Job, wheels: Sequence[Path]) -> Call:
    """Return the step that copies `wheels` to one folder."""
    folder = job.workspace / f"wheels-{files.digest(wheels)}"
    signs = [files.signs_of_change(wheel, wheel.stat()) for wheel in wheels]
    return Call(
        name=f"{job.label}/gather the wheels",
        function=partial(_copy_wheels, [*map(str, wheels)], signs, folder),
        outputs=(folder,),
        workspace=job.workspace,
    )


def _copy_wheels(wheels: Sequence[str], signs: object, folder: Path, runtime: Runtime) -> None:
    """`signs` is only there for the step's key, so that a rebuilt wheel is installed."""
    with files.replacing(folder) as scratch:
        scratch.mkdir()
        for wheel in wheels:
            shutil.copy(wheel, scratch)
        if not wheels:
            _write_empty_wheel(scratch)


def _write_empty_wheel(folder: Path) -> None:
    """`install_wheels` takes a folder with no wheel for a build that made none."""
    texts = {
        "METADATA": "Metadata-Version: 2.1\nName: rocmports-nothing\nVersion: 0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / "rocmports_nothing-0-py3-none-any.whl", "w") as wheel:
        for name, text in texts.items():
            wheel.writestr(zipfile.ZipInfo(f"rocmports_nothing-0.dist-info/{name}"), text)
