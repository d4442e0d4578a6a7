"""Plans the user's own command: its image, folder, mounts and GPUs, and its placeholders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rocmports.config import options
from rocmports.engines.base import Mount
from rocmports.errors import BadInput, Unsupported
from rocmports.plan import placeholders, planner
from rocmports.plan.job import Job
from rocmports.plan.planner import Cell, Plan, Request
from rocmports.plan.steps import OUT, Arg, Command, Layer, join
from rocmports.plan.virtual_gpus import on_emulated_gpus, on_virtual_gpus
from rocmports.results.model import split_id
from rocmports.run import preview
from rocmports.run.flags import DOCKERFILE, MOUNT, STEP, TAG, WORKDIR
from rocmports.run.selection import Selection
from rocmports.run.shell_place import Place
from rocmports.scheduler import preflight
from rocmports.scheduler.isolation import is_test
from rocmports.text import read_text, slug

SOURCE = "/source"
_NAMES = f"(?:{'|'.join(placeholders.PLACEHOLDERS)})"
_PLACEHOLDER = re.compile(rf"(\{{\{{{_NAMES}\}}\}}|(?<!\$)\{{{_NAMES}\}})")
"""Matches {{build}}, which is the text {build}, and {build} unless it is a shell's ${build}."""


def _mount(text: str) -> Mount:
    """HOST[:INSIDE[:ro]]. INSIDE is absolute, so HOST may hold colons."""
    match = re.fullmatch(r"(.+?)(?::(/[^:]*))?(:ro)?", text, re.S)
    assert match
    host = options.existing(options.part_of(text, match[1]))
    return Mount(host, match[2] or str(host), writable=not match[3])


def _layer(job: Job, dockerfile: Path) -> Layer:
    """Return the user's image, whose context is what it copies from its own folder."""
    text = read_text(dockerfile).replace("\\\n", " ")
    context: dict[str, Path] = {}
    for line in re.findall(r"(?im)^\s*(?:COPY|ADD)\s+(?!.*--from=)(.*)", text):
        for word in re.findall(r'(?<=")[^",]+(?=")' if "[" in line else r"\S+", line)[:-1]:
            if "://" not in word and not word.startswith("--"):
                top = next((part for part in word.split("/") if part.strip(".")), "*")
                context |= {path.name: path for path in sorted(dockerfile.parent.glob(top))}
    return Layer(
        name=f"{job.label}/{dockerfile.name}",
        repository=f"own-{slug(dockerfile.name)}",
        dockerfile=dockerfile,
        parent=job.image if re.search(r"(?im)^\s*FROM\s+\$\{?BASE\b", text) else None,
        context=context,
    )


@dataclass(frozen=True)
class UserCommand:
    """The user's command: in the port's image, or in the place of one of a cell's steps."""

    request: Request
    cell: Cell
    argv: Sequence[str]
    """It is empty for a shell."""
    has_place: bool

    @property
    def job(self) -> Job:
        assert self.cell.job
        return self.cell.job

    @cached_property
    def place(self) -> Place | None:
        return Place.of(self.cell, self.job.settings[STEP]) if self.has_place else None

    @cached_property
    def mounts(self) -> list[Mount]:
        """The user's own, and the checkout. Beside a step's copy of it, that is read-only."""
        job, settings = self.job, self.job.settings
        mounts = list(map(_mount, settings[MOUNT]))
        moved = any(mount.inside != str(mount.host) for mount in mounts)
        if job.image is None and (moved or settings[DOCKERFILE] or settings[TAG]):
            raise BadInput(
                "--mount, --dockerfile and --image-tag need a container, and this runs on the "
                "host. Leave them out, or leave out --engine host and --rocm-path."
            )
        if job.image and isinstance(job.location, Path):
            return [Mount(job.location, SOURCE, writable=not self.place), *mounts]
        return mounts

    @property
    def _checkout(self) -> str:
        """Where the command sees the user's folder, if the source is one."""
        if not isinstance(self.job.location, Path):
            return ""
        return SOURCE if self.job.image else str(self.job.location)

    def word(self, text: str) -> Arg:
        """Return a word with its placeholders expanded. Other braces are the command's own."""
        values = placeholders.of_job(self.job)
        values |= {"out": OUT, "source": self._checkout}
        values |= self.place.folders if self.place else {}
        pieces: list[Arg] = []
        for number, piece in enumerate(_PLACEHOLDER.split(text)):
            if number % 2 == 0 or piece.startswith("{{"):
                pieces.append(piece[1:-1] if number % 2 else piece)
            elif value := values.get(piece[1:-1]):
                pieces.append(value)
            else:
                raise BadInput(f"{self.cell.id} has no {piece}. For the text, write {{{piece}}}.")
        return join(*pieces)

    @property
    def words(self) -> list[Arg]:
        shell = "cmd" if self.job.rocm.on_windows else "bash"
        return list(map(self.word, self.argv or [shell]))

    @property
    def has_its_own_gpus(self) -> bool:
        """A suite has the GPUs that it has in a run. Anywhere else there are all of them."""
        return bool(self.place and is_test(self.place.step))

    @cached_property
    def step(self) -> Command:
        """What the command gets. In a place, this still has the words of that place's step."""
        job, settings = self.job, self.job.settings
        if self.place:
            command = self.place.as_test
        else:
            cwd = self._checkout or ("/cache/home" if job.image else str(Path.cwd()))
            command = job.command("command", *self.words, cwd=cwd)
        if dockerfile := settings[DOCKERFILE]:
            layer = _layer(job, dockerfile)
            needs = command.needs if layer.parent or self.place else ()
            command = replace(command, image=layer, needs=needs)
        if settings.gpu_policy == "virtual" and not self.has_its_own_gpus:
            command = on_virtual_gpus(command, job.rocm, job.targets, compiler=job.rocm.image)
        elif settings.gpu_policy == "emulated" and not self.has_its_own_gpus:
            command = on_emulated_gpus(command, job.rocm, job.targets, compiler=job.rocm.image)
        if command.emulation:
            command = replace(command, virtual_gpus=replace(command.emulation, judged=False))
        return command

    @property
    def plan(self) -> Plan:
        shown = replace(self.step, argv=self.words, setup=(), list_tests=())
        return Plan([replace(self.cell, gpu=False, steps=(shown,))])

    def preview(self) -> preview.Preview:
        return preview.of_plan(self.plan, self.request.settings)


def prepare(selection: Selection, argv: Sequence[str]) -> UserCommand:
    """Plan a command. Only flags choose a suite, since the settings file's are meant for runs."""
    settings = selection.settings
    suite, select = (settings.flags.get(name) for name in ("suite", "select"))
    named = (
        found for word in (*argv, settings[WORKDIR] or "") for found in _PLACEHOLDER.findall(word)
    )
    has_place = bool(suite or select or settings[STEP] or "{build}" in named)
    if not (suite or select):
        suite = ["build" if has_place else "image"]
    request = selection.but(suite=suite, select=select, skip=None).request()
    cells = planner.plan(request).cells
    if len({cell.release for cell in cells}) > 1:
        raise BadInput("a command runs on one release. Give --rocm one value.")
    if len({split_id(cell.id)[3] for cell in cells}) > 1:
        raise BadInput("a command runs in one suite. Give --suite one value.")
    if cells[0].job is None:
        raise Unsupported(f"{cells[0].id}: {cells[0].unsupported}")
    prepared = UserCommand(request, cells[0], argv, has_place)
    preflight.sanitizer(prepared.plan, request.settings)
    return prepared
