"""A Python script or module as the subject: its environment, its folder and its command."""

import modulefinder
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from rocmports.bundle.make import SYSTEM_FOLDERS, TIME_LIMIT
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port
from rocmports.plan.steps import Arg, Command, Image, join
from rocmports.recipes import program
from rocmports.recipes.pip import Installed
from rocmports.recipes.pytest import run_pytest
from rocmports.run.any_program import ending, environment, in_the_copy, working_copy
from rocmports.run.any_program.requirements import Requirements
from rocmports.run.any_program.working_copy import WorkingCopy
from rocmports.system import files

_START = Path(__file__).with_name("start_python.py")
_MOST_SOURCES = 2000
_OF_THE_KERNEL = Path("/proc"), Path("/sys"), Path("/dev")
_NOT_THE_USERS = (*SYSTEM_FOLDERS, *(path.name for path in _OF_THE_KERNEL))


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
        wanted = self.requirements
        if self.is_pytest and "pytest" not in wanted.words:
            wanted = replace(wanted, words=[*wanted.words, "pytest"])
        return environment.install(job, wanted, self.here)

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
        tops = {working_copy.repository_of(folder) for folder in self._folders}
        return sorted(top for top in tops if tops.isdisjoint(top.parents))

    @property
    def _folders(self) -> list[Path]:
        return [self.here, *([self.script.parent] if self.script else [])]

    def command(self, job: Job, installed: Installed | None, reaction: OnWrongResults) -> Command:
        settings = job.settings
        name = working_copy.PREFIX + files.digest(self._tops, job.id)
        home, left_out = settings.cache / "builds" / name, [*settings.written, *_OF_THE_KERNEL]
        named = [path for word in self.words if (path := self._path_in(word))] if job.image else []
        copy = WorkingCopy(home, self._tops, self._folders, left_out, sorted(named))
        words = [self._word(word, copy) for word in self.words]
        python: Arg = installed.python if installed else "python3"
        how: dict[str, Any] = {
            "cwd": copy.place_of(self.here),
            "needs": [installed.step] if installed else [],
            "env": job.defaults({"PYTHONUNBUFFERED": "1"}),
            "gpus": 1,
            "on_wrong_results": reaction,
            "timeout": TIME_LIMIT,
        }
        if self.is_pytest:
            command = run_pytest(job, *words, python=python, **how)
        else:
            subject = [copy.place_of(self.script)] if self.script else ["-m", self.module]
            if job.emulated:
                how["read"] = partial(program.read, job.suite, "", ())
                how["failure_statuses"] = range(1, 256)
            command = job.command(job.port.id, python, *subject, *words, **how)
        start: list[Arg] = ["python3", _START, ",".join(self.requirements.modules), python]
        noting = () if self.is_pytest else ending.NOTING
        argv = [*(start if installed else ()), *noting, *command.argv]
        conduct = partial(in_the_copy.conduct, copy, settings)
        return replace(command, argv=argv, writable=(home,), conduct=conduct)

    def _path_in(self, word: str) -> Path | None:
        """Return the user's file that an argument may name, to read or to write."""
        name = _split(word)[1]
        path = Path(os.path.normpath(self.here / name))
        if any(map(path.is_relative_to, self._tops)):
            return path
        if not name.startswith("/"):
            return path if path.name else None
        if not path.name or path.parts[1] in _NOT_THE_USERS:
            return None
        # A word such as /v1/models is no file. Path.exists raises for a very long one.
        is_real = os.path.exists(path) or working_copy.nearest_folder(path).name  # noqa: PTH110
        return path if is_real else None

    def _word(self, word: str, copy: WorkingCopy) -> Arg:
        """On the host, a path outside the copied folders is the user's own."""
        if not (path := self._path_in(word)):
            return word
        flag, name, test = _split(word)
        is_copied = path in copy.named or any(map(path.is_relative_to, self._tops))
        if is_copied and not name.startswith("/"):
            return word
        slash = "/" if name.endswith("/") else ""
        return join(flag, copy.place_of(path) if is_copied else path, slash + test)


def _split(word: str) -> tuple[str, str, str]:
    """Return the three parts of `--flag=FILE::TEST`."""
    flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    name, colons, test = value.partition("::")
    return flag + equals, name, colons + test


def _python_files(top: Path) -> Iterator[Path]:
    for place, folders, names in islice(os.walk(top), _MOST_SOURCES):
        own = (n for n in folders if n[0] != "." and not Path(place, n, "pyvenv.cfg").exists())
        folders[:] = sorted(own)
        yield from (Path(place, name) for name in sorted(names) if name.endswith(".py"))
