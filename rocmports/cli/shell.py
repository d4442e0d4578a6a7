"""Runs the user's own command where a port's steps run."""

import re
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from rocmports.cli import dry_run, fetching, running
from rocmports.cli.run_tasks import DEBUG, MOUNT, WORKDIR
from rocmports.engine import preflight
from rocmports.engine.activity import Activity
from rocmports.engine.base import Mount, Session
from rocmports.engine.host import HostSession
from rocmports.engine.leases import Leases
from rocmports.engine.worker import resolved
from rocmports.errors import BadInput, Infra, Unsupported
from rocmports.plan import options, planner
from rocmports.plan.planner import Cell, Plan
from rocmports.plan.port import Entry
from rocmports.plan.settings import Settings

SOURCE = "/source"


def _mount(text: str) -> Mount:
    """HOST[:INSIDE[:ro]]. INSIDE is absolute, so HOST may hold colons."""
    match = re.fullmatch(r"(.+?)(?::(/[^:]*))?(:ro)?", text, re.S)
    assert match
    host = options.existing(match[1])
    return Mount(host, match[2] or str(host), writable=not match[3])


def main(entry: Entry, settings: Settings, argv: Sequence[str]) -> int:
    request = running.request_for([entry], settings.but(suite="image", select=None), "image")
    cells = planner.plan(request).cells
    if len({cell.release for cell in cells}) > 1:
        raise BadInput("a command runs on one release. Give --rocm one value.")
    if (job := cells[0].job) is None:
        raise Unsupported(f"{cells[0].id}: {cells[0].unsupported}")
    mounts, cwd = list(map(_mount, settings[MOUNT])), "/cache/home"
    if isinstance(settings.source, Path):
        mounts, cwd = [Mount(settings.source, SOURCE, True), *mounts], SOURCE
    if job.image is None:
        cwd = str(settings.source if isinstance(settings.source, Path) else Path.cwd())
    command = job.command("command", *argv, cwd=settings[WORKDIR] or cwd)
    plan = Plan([Cell(id=job.id, release=job.release, gpu=False, job=job, steps=(command,))])
    if settings.dry_run:
        dry_run.show(plan, request.settings)
        return 0

    gpus = list(dict.fromkeys(gpu for gfx in job.targets for gpu in request.machine.matching(gfx)))
    if settings.gpu_policy == "required" and not gpus:
        raise Infra(f"{request.machine.lack(job.gfx, 1)}. {preflight.GPU_REMEDY}")
    with fetching.unrecorded(request, plan) as runner, ExitStack() as stack:
        fetching.complete(runner, command.prerequisites)
        layout, engine = runner.sessions.layout, runner.sessions.engine
        activity = stack.enter_context(Activity("command", runner.folder / "start.log"))
        stack.enter_context(Leases(settings.gpu_wait).take(gpus, len(gpus), activity.check))
        session: Session = HostSession(gpus)
        if engine and job.image:
            every = [*layout.fixed, *layout.inputs(command.paths), *mounts]
            session = engine.start(job.image, every, gpus, activity, debug=settings[DEBUG])
            stack.callback(session.close)
        launch = session.launch(*resolved(command, layout, runner.folder), interactive=True)
        try:
            status = subprocess.call(launch.argv, env=launch.env, cwd=launch.cwd)
        except FileNotFoundError as error:
            raise BadInput(f"cannot run {argv[0]}: {error}. Check the name.") from None
    return status if status >= 0 else 128 - status
