"""Runs the user's own command where a port's steps run."""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from rocmports.config import options
from rocmports.engines.base import Access, Launch, Mount
from rocmports.errors import BadInput, Infra, Unsupported
from rocmports.gpus import kinds
from rocmports.gpus.leases import Leases
from rocmports.gpus.virtual import trace
from rocmports.gpus.virtual.emulator import blame
from rocmports.plan import planner
from rocmports.plan.job import Job
from rocmports.plan.planner import Cell, Plan, Request
from rocmports.plan.steps import Command, Layer
from rocmports.plan.virtual_gpus import on_emulated_gpus, on_virtual_gpus
from rocmports.run import preview, unrecorded
from rocmports.run.flags import DEBUG, DOCKERFILE, MOUNT, TAG, WORKDIR
from rocmports.run.selection import Selection
from rocmports.scheduler import preflight
from rocmports.scheduler.command import TRACE, resolved
from rocmports.scheduler.runner import Observer
from rocmports.scheduler.virtual_runs import preloadable
from rocmports.system import process
from rocmports.system.activity import Activity
from rocmports.system.operating import native
from rocmports.text import read_text, slug, tail

SOURCE = "/source"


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


def _command(job: Job, argv: Sequence[str]) -> tuple[Command, list[Mount]]:
    settings = job.settings
    mounts, source = list(map(_mount, settings[MOUNT])), job.location
    if job.image is None:
        moved = any(mount.inside != str(mount.host) for mount in mounts)
        if moved or settings[DOCKERFILE] or settings[TAG]:
            raise BadInput(
                "--mount, --dockerfile and --image-tag need a container, and this runs on the "
                "host. Leave them out, or --engine host and --rocm-path."
            )
        cwd = str(source if isinstance(source, Path) else Path.cwd())
    elif isinstance(source, Path):
        mounts, cwd = [Mount(source, SOURCE, True), *mounts], SOURCE
    else:
        cwd = "/cache/home"
    command = job.command("command", *argv, cwd=settings[WORKDIR] or cwd)
    if dockerfile := settings[DOCKERFILE]:
        layer = _layer(job, dockerfile)
        command = replace(command, image=layer, needs=command.needs if layer.parent else ())
    if settings.gpu_policy == "virtual":
        command = on_virtual_gpus(command, job.rocm, job.targets, compiler=job.rocm.image)
    elif job.emulated:
        command = on_emulated_gpus(command, job.rocm, job.targets, compiler=job.rocm.image)
        assert command.emulation
        command = replace(command, virtual_gpus=replace(command.emulation, judged=False))
    return command, mounts


@dataclass(frozen=True)
class UserCommand:
    """The user's command as the one step of a plan."""

    request: Request
    job: Job
    step: Command
    mounts: Sequence[Mount]

    @property
    def plan(self) -> Plan:
        job = self.job
        return Plan([Cell(id=job.id, release=job.release, gpu=False, job=job, steps=(self.step,))])

    def preview(self) -> preview.Preview:
        return preview.of_plan(self.plan, self.request.settings)


def prepare(selection: Selection, argv: Sequence[str]) -> UserCommand:
    request = replace(selection.but(suite="image", select=None), stage="image").request()
    cells = planner.plan(request).cells
    if len({cell.release for cell in cells}) > 1:
        raise BadInput("a command runs on one release. Give --rocm one value.")
    if (job := cells[0].job) is None:
        raise Unsupported(f"{cells[0].id}: {cells[0].unsupported}")
    prepared = UserCommand(request, job, *_command(job, argv))
    preflight.sanitizer(prepared.plan, request.settings)
    return prepared


def run(prepared: UserCommand, observer: Observer) -> int:
    """Run the command on this process's own standard streams, and return its exit status."""
    request, job, command = prepared.request, prepared.job, prepared.step
    settings = request.settings
    preflight.system(prepared.plan, settings)
    preflight.processor(prepared.plan)
    gpus = list(dict.fromkeys(gpu for gfx in job.targets for gpu in request.machine.matching(gfx)))
    if settings.gpu_policy == "required" and not gpus:
        raise Infra(f"{request.machine.lack(job.gfx, 1)}. {preflight.GPU_REMEDY}")
    with (
        unrecorded.scratch_runner(request, prepared.plan, observer) as runner,
        ExitStack() as stack,
    ):
        unrecorded.complete(runner, command.prerequisites)
        layout, engine = runner.executors.layout, runner.executors.engine
        activity = stack.enter_context(Activity("command", runner.folder / "start.log"))
        once = cache(lambda: observer.warn("Waiting for busy GPUs; --devices takes fewer."))
        if command.rehearsal:
            observer.warn("these GPUs are virtual: they launch kernels, and compute nothing.")
        elif command.emulation:
            observer.warn("these GPUs are emulated: they compute on the CPU, and slowly.")
        else:
            stack.enter_context(Leases(settings.gpu_wait).take(gpus, len(gpus), once))
        command = stack.enter_context(preloadable(command))
        grant = kinds.grant(gpus, contained=command.image is not None)
        if engine and command.image and (tag := settings[TAG]):
            problem = f"{engine.name} could not name the image {tag}. Choose another name."
            process.check([engine.name, "tag", command.image.tag, tag], activity, problem)
        ours = (replace(mount, writable=True) for mount in layout.fixed)
        every = [*ours, *layout.inputs(command.paths), *prepared.mounts]
        access = Access(every, grant, debug=settings[DEBUG])
        try:
            opened = runner.executors.open(command.image, access, activity)
        except Infra as error:  # Its log is about to go, and may blame an --engine-arg.
            activity.flush()
            raise Infra(f"{error}\n{tail(activity.log, 5)}".strip()) from None
        executor = stack.enter_context(opened)
        status = _call(executor.launch(*resolved(command, layout, runner.folder), interactive=True))
        return _as_emulated(status, runner.folder / TRACE) if command.emulation else status


def _as_emulated(status: int, log: Path) -> int:
    """Return a command's status, unless the emulator has reported what that does not show."""
    seen = trace.read(log)
    lacking = [each.message for each in seen.incidents if each.kind == "unsupported"]
    if lack := next(iter([*lacking, *seen.shortfalls]), seen.first_unanswered() if status else ""):
        raise Infra(f"{blame.LACKS}: {lack}. Use a real GPU.")
    return status or int(any(each.kind == "finding" for each in seen.incidents))


def _call(launch: Launch) -> int:
    """Return the status as a shell reports it."""
    name, path = launch.argv[0], (os.environ if launch.env is None else launch.env).get("PATH")
    # Windows would search the runner's own PATH.
    program = native.find_program(name, path) if Path(name).name == name else None
    try:
        status = subprocess.call(launch.argv, executable=program, env=launch.env, cwd=launch.cwd)
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise BadInput(f"cannot run {launch.argv[0]}: {error}. Check the name.") from None
    return status if status >= 0 else 128 - status
