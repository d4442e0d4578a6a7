"""Submits a plan's parts to Slurm, and waits for them."""

import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rocmports import text
from rocmports.cluster import flags, planfile, planning, sources
from rocmports.cluster.merge import lost_parts, make_way
from rocmports.cluster.planfile import Matrix, Part
from rocmports.cluster.slurm import Site, SlurmJobs
from rocmports.config import hidden_values, precedence, written
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Infra
from rocmports.plan.port import Entry
from rocmports.plan.step_secrets import secrets_of
from rocmports.run import command_lines, preview, resume, run_folder
from rocmports.run.flags import run_options
from rocmports.run.run_folder import folder_of
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system.activity import Terminated

CPU_JOB_CORES, CORES_PER_GPU = 16, 4
SILENCE_LIMIT = 600.0
"""How long the controller may stay silent before --wait gives up, and leaves the jobs running."""


class Scheduling:
    """Turns parts into sbatch's arguments."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._sites: dict[str | None, Site] = {}

    def partition(self, gpus: int) -> str | None:
        return (not gpus and self.settings[flags.CPU_PARTITION]) or self.settings[flags.PARTITION]

    def site(self, gpus: int) -> Site:
        if (partition := self.partition(gpus)) not in self._sites:
            names = planning.joined(self.settings[flags.GRES])
            self._sites[partition] = Site.read(partition, names)
        return self._sites[partition]

    def lack(self, gfx: str, count: int) -> str:
        return "" if self.settings.dry_run else self.site(count).lack(gfx, count)

    def arguments(self, matrix: Matrix, part: Part, after: str) -> list[str]:
        settings = self.settings
        cores = CORES_PER_GPU * part.gpus or CPU_JOB_CORES
        # A dry run asks Slurm nothing.
        names = planning.joined(settings[flags.GRES])
        site = Site(cores, {}, names) if settings.dry_run else self.site(part.gpus)
        values = {
            "chdir": matrix.root,
            "partition": self.partition(part.gpus),
            "account": settings[flags.ACCOUNT],
            "time": settings[flags.TIME],
            "cpus-per-task": settings.jobs or min(cores, site.cores),
            "mem": settings.memory and f"{-(-settings.memory // text.MIB)}M",
            "gres": part.gpus and f"{site.gres(part.gfx)}:{part.gpus}",
            "dependency": after and f"afterok:{after}",
            "kill-on-invalid-dep": after and "yes",
        }
        given = [f"--{name}={value}" for name, value in values.items() if value]
        return ["--nodes=1", "--export=ALL", "--no-requeue", *given, *settings[flags.SBATCH_ARG]]


@dataclass(frozen=True)
class Submission:
    """Parts that are ready to be submitted, with the jobs that their run already has."""

    matrix: Matrix
    parts: Sequence[Part]
    scheduling: Scheduling
    env: dict[str, str]
    jobs: SlurmJobs

    @property
    def settings(self) -> Settings:
        return self.scheduling.settings

    def submit(self, observer: Observer) -> None:
        """Submit all of the parts, or none."""
        jobs, submitted = self.jobs, []
        jobs.asked = self.settings.stored(flags.SCHEDULING)
        planfile.save(jobs.folder, self.matrix)
        try:
            for part in self.parts:
                after = part.build and jobs.by_part[part.build].id
                command = [*command_lines.for_job(), "matrix.run", str(jobs.folder)]
                if part.build:
                    make_way(jobs.folder, self.matrix, part, jobs.endings().get(part.name))
                arguments = self.scheduling.arguments(self.matrix, part, after)
                jobs.submit(part.name, arguments, [*command, "--part", part.name], self.env)
                submitted.append(part.name)
                observer.note(f"submitted {jobs.by_part[part.name].id:>8}  {part.name}")
        except (BadInput, Infra):
            jobs.cancel(submitted)
            raise

    def wait(self, changed: Callable[[Sequence[str]], None]) -> None:
        """Return once every job has ended. After each poll, `changed` gets the changed parts."""
        answered = moved = time.monotonic()
        while self.jobs.active:
            # Controllers are shared, so a quiet matrix is asked about less and less.
            time.sleep(min(15.0, 0.5 + (time.monotonic() - moved) / 20))
            try:
                names, answered = self.jobs.refresh(), time.monotonic()
            except Infra as error:
                if time.monotonic() - answered > SILENCE_LIMIT:
                    remedy = f"The jobs go on; follow them with {self._resume_command()}"
                    raise Infra(f"{error} {remedy}") from None
                continue
            if names:
                moved = answered
            changed(names)

    @contextmanager
    def cancelled_on_interrupt(self, observer: Observer) -> Iterator[None]:
        """Cancel the jobs on Ctrl-C or SIGTERM. A login that drops leaves them running."""
        try:
            yield
        except KeyboardInterrupt as interrupt:
            if not (isinstance(interrupt, Terminated) and interrupt.hung_up):
                self.jobs.cancel(self.jobs.active)
                observer.note(f"Cancelled the jobs. To carry on: {self._resume_command()}")
            raise

    def _resume_command(self) -> str:
        words = ["matrix.submit", "--resume", str(self.jobs.folder), "--wait"]
        return shlex.join([command_lines.for_shell(), *words])


def _scheduling_of(settings: Settings) -> Scheduling:
    if settings.devices:
        raise BadInput("Slurm chooses the GPUs. Leave out --devices.")
    return Scheduling(settings)


def dry_run(selection: Selection, observer: Observer) -> planning.MatrixPreview:
    scheduling = _scheduling_of(selection.settings)
    matrix, plan = planning.make(selection, scheduling.lack, observer, shared=True)
    secrets, commands = secrets_of(selection.settings), {}
    for part in matrix.parts:
        arguments = map(secrets.text, scheduling.arguments(matrix, part, part.build))
        commands[part.name] = shlex.join(["sbatch", *arguments])
    return planning.MatrixPreview(preview.of_plan(plan, selection.settings), matrix, commands)


def prepare(selection: Selection, observer: Observer) -> Submission:
    """Plan a new run, and make its folder."""
    settings, scheduling = selection.settings, _scheduling_of(selection.settings)
    matrix, plan = planning.make(selection, scheduling.lack, observer, shared=True)
    scheduling.site(0)  # A wrong partition is refused before anything is written.
    env = _environment(matrix, settings)
    matrix = sources.pinned(matrix, plan, selection, observer)
    jobs = SlurmJobs(run_folder.new_folder(settings))
    return Submission(matrix, matrix.parts, scheduling, env, jobs)


def prepare_again(path: Path, today: Settings, ports: Sequence[Entry]) -> Submission:
    """Find the parts of an earlier run whose cells have no verdict."""
    jobs = SlurmJobs.load(folder_of(path))
    matrix = planfile.load(jobs.folder)
    if not matrix.shared or today.dry_run:
        raise BadInput("--resume takes a run that matrix.submit began, and has no dry run.")
    resume.check_flags(run_options(ports), today, matrix.settings)
    matrix.settings.update(today.stored([Settings.jobs, Settings.memory]))
    stored = matrix.settings | jobs.asked
    stored.pop("env", None)  # Only `_environment` needs their values.
    settings = precedence.with_stored(today, stored, "run")
    jobs.refresh()
    if jobs.active and not today[flags.WAIT]:
        raise BadInput(f"{jobs.folder} still has jobs. Add --wait to follow them.")
    parts = [] if jobs.active else lost_parts(jobs.folder, matrix, jobs.endings())
    if not parts and not today[flags.WAIT]:
        raise BadInput(f"{jobs.folder} has lost nothing. `matrix.merge` gives its results.")
    return Submission(matrix, parts, Scheduling(settings), _environment(matrix, settings), jobs)


def _environment(matrix: Matrix, settings: Settings) -> dict[str, str]:
    """Credentials reach the jobs as variables, and so stay out of every file."""
    env, given = dict(os.environ), dict(settings.env)
    for name, stored in hidden_values.by_name(matrix.settings.get("env", ())).items():
        if hidden_values.known(name, stored, settings.cache) is None:  # Jobs share the cache.
            env[name] = given.get(name) or hidden_values.restored(name, stored, settings.cache)
    for name in precedence.without_credentials(matrix.settings):
        if len(texts := settings.texts[name]) != 1:
            raise BadInput(
                f"--{name} holds credentials, which a plan does not store. "
                "Pass it once, or let the jobs find them in ~/.netrc."
            )
        env[written.variable_of(name)] = texts[0]
    return env
