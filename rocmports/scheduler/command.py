"""Runs one command: it leases GPUs, starts a container, and reads the verdict."""

import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rocmports.cache.reads import Tracer
from rocmports.engines.base import Access, Executor, Launch, Layout, Mount
from rocmports.engines.executors import Executors
from rocmports.errors import BadInput, Failed, Infra
from rocmports.gpus import evidence, hip_log, kinds
from rocmports.gpus.detection import Gpu, Machine
from rocmports.gpus.leases import Leases
from rocmports.plan.steps import OUT, Arg, Command, Output, join, own_folder, walk
from rocmports.results.model import WHOLE_STEP, Case, Division, Verdict
from rocmports.scheduler import gpu_logs, port_code, probe
from rocmports.scheduler.explanation import Exited
from rocmports.scheduler.faults import Faults
from rocmports.system import process
from rocmports.system.activity import Activity, TimedOut
from rocmports.system.operating import native
from rocmports.text import tail

TRACE = "virtual-gpu.log"
_START_LIMIT = 120.0
_KILLED = 137


def resolved(step: Command, layout: Layout, folder: Path) -> tuple[list[str], dict[str, str], str]:
    """Return the arguments, variables and working folder that the program gets."""

    def word(arg: Arg) -> str:
        return layout.resolve(arg, folder, contained=step.image is not None)

    env = dict(step.env)
    if gpus := step.virtual_gpus:
        env |= gpus.variables(OUT / TRACE)
        if preloaded := step.env.get("LD_PRELOAD"):
            env["LD_PRELOAD"] = join(gpus.library, ":", preloaded)
    if step.computes_on_gpus and not step.evidence_run:
        users = {name: word(env[name]) for name in hip_log.VARIABLE_NAMES if name in env}
        env |= {**hip_log.variables(users), hip_log.FILE: OUT / evidence.LOG}
    return [*map(word, step.argv)], {name: word(arg) for name, arg in env.items()}, word(step.cwd)


def inputs_of(step: Command, layout: Layout) -> set[Mount]:
    """Return the mounts for what a command names outside the cache and the run folder."""
    for folder in step.writable:
        folder.mkdir(parents=True, exist_ok=True)
    inputs = layout.inputs(step.paths, step.writable) if step.image else set()
    if missing := [mount.host for mount in inputs if not mount.host.exists()]:
        raise BadInput(f"{missing[0]} does not exist. Check the path.")
    of_builds = layout.inputs(_named_by_its_builds(step))
    return inputs | {m for m in of_builds if m.host not in step.writable and m.host.exists()}


@dataclass
class CommandRun:
    step: Command
    folder: Path
    activity: Activity
    executors: Executors
    machine: Machine
    leases: Leases
    mounts: Sequence[Mount]
    """What its container may write to in the cache."""
    private_file: Callable[[], Path]
    """Makes a file for a command's raw output, which lasts as long as the step."""
    faults: Faults
    tracer: Tracer | None = None
    division: Division | None = None
    latest: Output | None = None
    """What the last of the step's own commands left."""

    def perform(self) -> Verdict:
        step, activity = self.step, self.activity
        with ExitStack() as stack:
            gpus = self._lease(stack)
            executor = stack.enter_context(self._executor(gpus))
            if step.probe:
                self._probe(executor, step.probe, gpus)
            activity.limit(step.timeout)
            if not step.gpus:
                return self._read(self._run_all(executor, step))
            if step.evidence_run:
                return self._log_and_then_time(executor)
            with self._watching() as launches:
                output = self._run_all(executor, step)
            verdict = self._read(output)
        launches.record_in(verdict)
        return verdict

    @contextmanager
    def _executor(self, gpus: Sequence[Gpu]) -> Iterator[Executor]:
        """Yield the place where the step runs, with its files and with `gpus`."""
        step, layout, activity = self.step, self.executors.layout, self.activity
        inputs, results = inputs_of(step, layout), [self.folder]
        if step.gpus and step.evidence_run:
            self._evidence_folder.mkdir(exist_ok=True)
            results.append(self._evidence_folder)
        mounts = [*inputs, *self.mounts, *(Mount(p, layout.inside(p), True) for p in results)]
        grant = kinds.grant(gpus, contained=step.image is not None)
        activity.limit(step.timeout + _START_LIMIT)
        with self.executors.open(
            step.image, Access(mounts, grant, step.network), activity
        ) as found:
            yield found

    @property
    def _evidence_folder(self) -> Path:
        """It lies apart from the step's folder, where readers look."""
        return self.folder.with_name(f"{self.folder.name}.evidence")

    def _lease(self, stack: ExitStack) -> list[Gpu]:
        if not self.step.gpus:
            return []
        self.activity.limit(float("inf"))
        candidates = self.machine.matching(self.step.gfx)
        return stack.enter_context(
            self.leases.take(candidates, self.step.gpus, lambda: self.activity.waiting("GPUs busy"))
        )

    def _run_all(self, executor: Executor, step: Command, raw: Path | None = None) -> Output:
        """Run the step's commands, each with the whole time limit, and return the last's output."""
        for argv in step.commands[:-1]:
            earlier = replace(step, argv=argv, read_finished=None)
            output = self._run(executor, earlier, self.folder, self.activity)
            self.activity.limit(step.timeout)
            if argv is step.list_tests:
                self._divide(output)
                if self._has_no_share:
                    return replace(output, status=0)
            elif output.status:
                raise Exited(self._exited(earlier, output.status))
        return self._run(executor, step, self.folder, self.activity, raw)

    def _divide(self, output: Output) -> None:
        if self.step.divide:
            self.division = port_code.call(partial(self.step.divide, output), self.activity)

    @property
    def _has_no_share(self) -> bool:
        return bool(self.division and self.division.listed and not self.division.own)

    def _run(
        self,
        executor: Executor,
        step: Command,
        folder: Path,
        activity: Activity,
        raw: Path | None = None,
    ) -> Output:
        """Run a command with `folder` as its OUT. Its output goes to `raw`, or to a new file."""
        layout = self.executors.layout
        argv, env, cwd = resolved(step, layout, folder)
        if not step.image:  # The cache may lie in a repository, which is not the source's.
            env.setdefault("GIT_CEILING_DIRECTORIES", str(layout.cache))
        if isinstance(step.cwd, Path) and step.cwd.is_relative_to(OUT):
            (folder / step.cwd.relative_to(OUT)).mkdir(parents=True, exist_ok=True)
        activity.say(shown := f"$ {shlex.join(argv)}")
        launch, raw = executor.launch(argv, env, cwd), raw or self.private_file()
        if self.tracer:
            launch = _traced(launch, self.tracer)
        timed_out = ""
        start = raw.write_bytes(f"{shown}\n".encode(errors="backslashreplace"))
        with self.faults.recording(raw, activity) as write:
            try:
                status = process.run(
                    launch.argv, activity, env=launch.env, cwd=launch.cwd, write=write
                )
            except process.CannotStart as error:
                if step.image:  # It is the engine that cannot start.
                    raise
                write(f"{error.problem}\n".encode(errors="backslashreplace"))
                status = error.shell_status
            except TimedOut as error:
                if not (step.read and step.read_finished):
                    raise
                activity.limit(step.timeout)
                status, timed_out = _KILLED, str(error)
        if status and (fault := executor.trouble() or self._lacking_tool(executor, step)):
            self.faults.found = fault
        to_host = partial(layout.to_host, mounts=self.mounts) if step.image else Path
        output = Output(status, raw, folder, to_host, start, timed_out)
        if folder == self.folder:
            self.latest = output
        return output

    def _lacking_tool(self, executor: Executor, step: Command) -> str:
        """Return which of the tools that a recipe relies on does not work, if any."""
        for check in step.tool_checks:
            bare = replace(step, argv=check, cwd=OUT, gpus=0, virtual_gpus=None)
            argv, env, cwd = resolved(bare, self.executors.layout, self.folder)
            launch = executor.launch(argv, env, cwd)
            with suppress(process.CannotStart):
                if not process.run(
                    launch.argv, self.activity, env=launch.env, cwd=launch.cwd, write=lambda _: None
                ):
                    continue
            place = f"in the image {step.image.tag}" if step.image else "on this machine"
            return f"a tool is missing, since `{shlex.join(argv)}` fails. Install it {place}."
        return ""

    def _exited(self, step: Command, status: int) -> str:
        program = Path(resolved(step, self.executors.layout, self.folder)[0][0]).name
        return f"{program} exited with status {process.describe(status)}"

    def _read(self, output: Output) -> Verdict:
        step = self.step
        if not step.list_tests:
            self._divide(output)
        elif self._has_no_share:
            return Verdict(division=self.division)
        if output.timed_out and step.read_finished:
            unfinished = Case(WHOLE_STEP, "failed", message=output.timed_out)
            verdict = Verdict(cases=[*step.read_finished(output), unfinished])
        else:
            verdict = self._with_status_accounted_for(output)
        verdict.division = self.division
        if step.review:
            verdict = replace(step.review(output, verdict), division=self.division)
        return verdict

    def _with_status_accounted_for(self, output: Output) -> Verdict:
        step, status = self.step, output.status
        problem = self._exited(step, status)
        try:
            verdict = step.read(output) if step.read else Verdict()
        except BadInput as error:  # What a program wrote is its fault, not the user's.
            raise Failed(f"{problem}: {error}") from None
        a_test_failed = any(case.outcome == "failed" for case in verdict.cases)
        if status and not (a_test_failed and status in step.failure_statuses):
            if not verdict.cases:
                raise Exited(problem)
            verdict.cases.append(Case(WHOLE_STEP, "failed", message=problem))
        return verdict

    def _watching(self) -> AbstractContextManager[evidence.Launches]:
        """Watch the logs of the step's own run."""
        step, layout = self.step, self.executors.layout
        _, users, cwd = resolved(replace(step, gpus=0, virtual_gpus=None), layout, self.folder)
        file = Path(cwd, users[hip_log.FILE]) if users.get(hip_log.FILE) else None
        if file and step.image:  # Of its container's files, only those in OUT are kept.
            inside = layout.inside(self.folder)
            file = self.folder / file.relative_to(inside) if file.is_relative_to(inside) else None
        file = file if file and file.parent.is_dir() else None
        return gpu_logs.watching(self.folder, users, file, self.activity)

    def _log_and_then_time(self, executor: Executor) -> Verdict:
        """Run a benchmark twice: with logging for the evidence, and without it for the verdict."""
        step, folder = self.step, self._evidence_folder
        logged = replace(step, evidence_run=False, read_finished=None)
        for name in step.given_files or ():
            shutil.copy(self.folder / name, folder / name)
        log = folder / "output.log"
        self.activity.say(
            f"The command runs twice. The first run only logs its kernel launches: see {log}"
        )
        with Activity(
            "log kernel launches", log, self.activity.cancel, self.activity.secrets
        ) as activity:
            activity.limit(step.timeout)
            with evidence.watching(folder) as launches:
                status = self._run(executor, logged, folder, activity).status
        self.activity.limit(step.timeout)
        verdict = self._read(self._run_all(executor, step))
        if status and not any(case.outcome == "failed" for case in verdict.cases):
            problem = f"{self._exited(step, status)} in the run that logs its kernel launches"
            verdict.cases.append(Case(WHOLE_STEP, "failed", message=f"{problem}\n{tail(log)}"))
        launches.record_in(verdict)
        return verdict

    def _probe(self, executor: Executor, program: Path, gpus: Sequence[Gpu]) -> None:
        """Run the test kernel, and set aside a GPU that fails it."""
        unlogged = replace(self.step, argv=[program], gpus=0)
        launch = executor.launch(*resolved(unlogged, self.executors.layout, self.folder))
        activity = Activity("probe", self.folder / "probe.log", self.activity.cancel)
        if failure := probe.first_failure(launch, activity, gpus, self.step.gfx):
            if trouble := executor.trouble():
                raise Infra(trouble)
            gpu, problem = failure
            self.leases.broken[gpu] = problem
            raise Infra(f"{problem}. Run `rocm-ports doctor`.")


def _named_by_its_builds(step: Command) -> Iterator[Path]:
    """Yield the paths that a test's build was given, such as its compiler launcher.

    A test may compile something there. One that must fail to would pass for want of those files.
    """
    if not step.image or step.outputs or step.alone:
        return
    builds = (need for need in walk(step.needs, stop=own_folder) if own_folder(need))
    for build in builds:
        if isinstance(build, Command) and build.image and build.image.key == step.image.key:
            yield from build.paths


def _traced(launch: Launch, tracer: Tracer) -> Launch:
    """A program that is not there is left untraced, so that it is reported as missing."""
    env, name = launch.env or {}, launch.argv[0]
    if not native.find_program(
        str(Path(launch.cwd or "", name)) if "/" in name else name, env.get("PATH")
    ):
        return launch
    return replace(launch, argv=tracer.command(launch.argv))
