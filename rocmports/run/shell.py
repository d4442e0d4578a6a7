"""Runs the user's own command where a port's steps run."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from rocmports.cache import entries
from rocmports.engines.base import Access, Executor, Launch
from rocmports.errors import BadInput, Infra
from rocmports.gpus import kinds
from rocmports.gpus.detection import Gpu
from rocmports.gpus.leases import Leases
from rocmports.gpus.virtual import trace
from rocmports.gpus.virtual.driver import gpus_of
from rocmports.gpus.virtual.emulator import blame
from rocmports.plan.planner import Plan
from rocmports.plan.steps import DOCKER, OUT, Arg, Command, Image, Layer
from rocmports.results.report import shell
from rocmports.run import execution, unrecorded
from rocmports.run.flags import DEBUG, STEP, TAG, WORKDIR
from rocmports.run.user_command import UserCommand
from rocmports.scheduler import preflight
from rocmports.scheduler.command import TRACE, inputs_of, resolved
from rocmports.scheduler.isolation import is_test
from rocmports.scheduler.runner import Observer, Runner
from rocmports.scheduler.virtual_runs import preloadable
from rocmports.system import process
from rocmports.system.activity import Activity
from rocmports.system.operating import native
from rocmports.text import tail

_ACTIVATED = ("sh", "-c", 'export VIRTUAL_ENV="$0" PATH="$0/bin:$PATH"; exec "$@"')


def run(prepared: UserCommand, observer: Observer) -> int:
    """Run the command on this process's own standard streams, and return its exit status."""
    request, settings, mounts = prepared.request, prepared.request.settings, prepared.mounts
    preflight.system(prepared.plan, settings)
    preflight.processor(prepared.plan)
    gpus = _real_gpus(prepared, observer)
    with (
        unrecorded.scratch_runner(request, prepared.plan, observer) as runner,
        ExitStack() as stack,
    ):
        if prepared.place:
            prepared = _after_cloning(prepared, runner)
            stack.enter_context(entries.using(settings.cache, prepared.plan.steps))
        _run_what_it_needs(prepared, runner)
        command, layout, engine = prepared.step, runner.executors.layout, runner.executors.engine
        activity = stack.enter_context(Activity("command", runner.folder / "start.log"))
        if engine and command.image and (tag := settings[TAG]):
            problem = f"{engine.name} could not name the image {tag}. Choose another name."
            process.check([engine.name, "tag", command.image.tag, tag], activity, problem)
        image = _with_debugger(command.image, runner) if settings[DEBUG] else command.image
        ours = [replace(mount, writable=True) for mount in layout.fixed]
        if prepared.place:
            command, copies = stack.enter_context(runner.visit(command, runner.folder, activity))
            ours = [ours[0], *copies]
        once = cache(lambda: observer.warn("Waiting for busy GPUs; --devices takes fewer."))
        if command.rehearsal:
            observer.warn("these GPUs are virtual: they launch kernels, and compute nothing.")
        elif command.emulation:
            observer.warn("these GPUs are emulated: they compute on the CPU, and slowly.")
        else:
            count = min(command.gpus, len(gpus)) if prepared.has_its_own_gpus else len(gpus)
            gpus = stack.enter_context(Leases(settings.gpu_wait).take(gpus, count, once))
        command = stack.enter_context(preloadable(replace(command, gpus=0)))
        grant = kinds.grant(gpus, contained=image is not None)
        every = [*ours, *inputs_of(command, layout), *mounts]
        access = Access(every, grant, command.network, debug=settings[DEBUG])
        try:
            opened = runner.executors.open(image, access, activity)
        except Infra as error:  # Its log is about to go, and may blame an --engine-arg.
            activity.flush()
            raise Infra(f"{error}\n{tail(activity.log, 5)}".strip()) from None
        executor = stack.enter_context(opened)
        argv, env, cwd = _start(prepared, command, runner)
        if prepared.job.settings[WORKDIR]:
            _require_folder(cwd, executor if image else None)
        status = _call(executor.launch(argv, env, cwd, interactive=True))
        return _as_emulated(status, runner.folder / TRACE) if command.emulation else status


def _real_gpus(prepared: UserCommand, observer: Observer) -> list[Gpu]:
    """Return the GPUs from which the command takes its own. Virtual ones are among them."""
    job, step, machine = prepared.job, prepared.step, prepared.request.machine
    if step.virtual_gpus:
        return gpus_of(step.virtual_gpus.targets)
    if prepared.has_its_own_gpus and not step.gpus:
        return []
    targets = [step.gfx] if prepared.has_its_own_gpus else job.targets
    gpus = list(dict.fromkeys(gpu for gfx in targets for gpu in machine.matching(gfx)))
    if not gpus and job.settings.gpu_policy == "required":
        raise Infra(f"{machine.lack(job.gfx, 1)}. {preflight.GPU_REMEDY}")
    if not gpus and step.gpus:
        observer.warn(f"{machine.lack(job.gfx, 1)}. For one, add --gpu-policy emulated.")
    return gpus


def _after_cloning(prepared: UserCommand, runner: Runner) -> UserCommand:
    plan = Plan([prepared.cell])
    plan = execution.plan_after_cloning(runner, prepared.request, plan, execution.Share())
    return replace(prepared, cell=plan.cells[0])


def _run_what_it_needs(prepared: UserCommand, runner: Runner) -> None:
    """A build whose own place this is may fail, unless the command wants what it makes."""
    place, needs = prepared.place, prepared.step.prerequisites
    runner.keeps_copies = True
    if not place or is_test(place.step):
        unrecorded.complete(runner, needs)
        return
    others = [need for need in needs if need is not place.step]
    unrecorded.complete(runner, [*others, *place.step.prerequisites])
    if place.is_as_left or not place.step.outputs:
        return
    if prepared.argv and not prepared.job.settings[STEP]:
        unrecorded.complete(runner, [place.step])
    runner.run([place.step])


def _with_debugger(image: Image | None, runner: Runner) -> Image | None:
    """Return the image with gdb in a layer of its own, or as it is if that cannot be made."""
    if not image:
        return None
    layer = Layer(
        name="debugger's image",
        repository="gdb",
        dockerfile=DOCKER / "packages.Dockerfile",
        parent=image,
        args={"PACKAGES": "gdb"},
    )
    runner.run([layer])
    if (result := runner.results[layer.key]).ok:
        return layer
    runner.observer.warn(f"gdb could not be added to the image (log: {result.log}).")
    return image


def _start(
    prepared: UserCommand, command: Command, runner: Runner
) -> tuple[list[str], dict[str, str], str]:
    """Return the arguments, variables and folder of the command. Tell a shell where it is."""
    layout, place, workdir = runner.executors.layout, prepared.place, prepared.job.settings[WORKDIR]

    def inside(word: Arg) -> str:
        return layout.resolve(word, runner.folder, contained=command.image is not None)

    own, env, cwd = resolved(command, layout, runner.folder)
    argv = list(map(inside, prepared.words))
    if isinstance(command.cwd, Path) and command.cwd.is_relative_to(OUT):
        (runner.folder / command.cwd.relative_to(OUT)).mkdir(parents=True, exist_ok=True)
    if workdir and (given := inside(prepared.word(workdir))):
        cwd = str(Path(cwd, given)) if place or command.image else given
    if not place:
        if not prepared.argv and sys.stdin.isatty():
            runner.observer.note("To open in the build, or where a suite runs, add --suite NAME.")
        return argv, env, cwd
    if not command.image:  # The cache may lie in the user's repository, which git would find.
        env.setdefault("GIT_CEILING_DIRECTORIES", str(layout.cache))
    if environment := next(place.python_environments(), None):
        argv = [*_ACTIVATED, inside(environment), *argv]
    if not prepared.argv:
        names = ", ".join(f"${name}" for name in env if name.startswith("PORT_"))
        runner.observer.note(
            f"This is a copy of where {place.step.name} runs. Changes to it are thrown away.\n"
            f"  its command: {runner.redactor.text(shell(own))}\n"
            f"  its folders: {names or cwd}"
        )
    return argv, env, cwd


def _require_folder(folder: str, container: Executor | None) -> None:
    if container:
        test = container.launch(["test", "-d", folder], {}, "/")
        is_absent = subprocess.call(test.argv, env=test.env, stdin=subprocess.DEVNULL) == 1
    else:
        is_absent = not Path(folder).is_dir()
    if is_absent:
        remedy = " in the container. Name another, or add it with --mount" if container else ""
        raise BadInput(f"--workdir: there is no folder {folder}{remedy or '. Name another'}.")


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
