"""The invoke tasks of one port. Ports know this module as `rocmports.api.tasks`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rocmports.cli.commands.run import OF_RESULTS, OF_TESTS, run_and_print
from rocmports.cli.task import Action, Invocation, Task, print_json, without
from rocmports.config.settings import REFRESH, Settings
from rocmports.errors import BadInput
from rocmports.plan.port import Entry, QueryTask, RunTask, Stage
from rocmports.run.flags import STAGE, TAG, run_options, shell_options
from rocmports.text import printable

__all__ = ["build", "bundle", "execute", "image", "own", "shell", "test"]

_CHOOSING_SUITES = (Settings.suite, Settings.select, Settings.skip)


def image(port: Entry) -> Task:
    """Return the invoke task `PORT.image`."""
    summary = f"Build the container image for {port.id}, and check its ROCm version."
    unused = *OF_TESTS, *_CHOOSING_SUITES, Settings.incremental
    options = [*without(run_options([port]), *unused), TAG, REFRESH]
    return Task(f"{port.id}.image", summary, options, partial(_image, port), port, "image")


def build(port: Entry) -> Task:
    """Return the invoke task `PORT.build`."""
    options = without(run_options([port]), *OF_TESTS)
    action = partial(_run_stage, port, "build")
    return Task(f"{port.id}.build", f"Build {port.id}.", options, action, port, "build")


def test(port: Entry) -> Task:
    """Return the invoke task `PORT.test`."""
    summary = f"Build {port.id}, and run its suites."
    action = partial(_run_stage, port, "test")
    return Task(f"{port.id}.test", summary, run_options([port]), action, port, "test")


def bundle(port: Entry) -> Task:
    """Return the invoke task `PORT.bundle`."""
    summary = f"Pack {port.id} into archives that need no ROCm, and smoke-test them."
    options = without(run_options([port]), *OF_RESULTS, Settings.incremental)
    action = partial(_run_stage, port, "bundle")
    return Task(f"{port.id}.bundle", summary, options, action, port, "bundle")


def shell(port: Entry) -> Task:
    """Return the invoke task `PORT.shell`."""
    return _in_the_image(port, "shell", "Open a shell", partial(_shell, port))


def execute(port: Entry) -> Task:
    """Return the invoke task `PORT.exec`."""
    return _in_the_image(port, "exec", "Run the command that follows `--`", partial(_exec, port))


def own(port: Entry, task: RunTask | QueryTask) -> Task:
    """Return the invoke task for a port's `RunTask` or `QueryTask`."""
    name = f"{port.id}.{task.name}"
    if isinstance(task, QueryTask):
        options = [*task.options, Settings.json]
        return Task(name, task.help, options, partial(_query, task), examples=task.examples)
    options = [*task.options, *([] if task.stage else [STAGE]), *run_options([port])]
    action = partial(_run_adjusted, port, task)
    return Task(name, task.help, options, action, port, task.stage, examples=task.examples)


def every_task(port: Entry) -> Iterator[Task]:
    """Yield the tasks of a user's port, which does not list them as a shipped one does."""
    yield from (image(port), build(port), test(port), shell(port), execute(port))
    if port.bundles:
        yield bundle(port)
    yield from (own(port, task) for task in port.tasks)


def _in_the_image(port: Entry, name: str, purpose: str, action: Action) -> Task:
    summary = f"{purpose} in the port's image. With --suite, start where that suite runs."
    return Task(f"{port.id}.{name}", summary, shell_options([port]), action, port)


def _image(port: Entry, invocation: Invocation) -> int:
    from rocmports.run.name_image import with_name

    selection = invocation.select([port], "image")
    if invocation.settings[TAG]:
        selection = with_name(selection, port)
    return run_and_print(invocation, selection)


def _run_stage(port: Entry, stage: Stage, invocation: Invocation) -> int:
    return run_and_print(invocation, invocation.select([port], stage))


def _run_adjusted(port: Entry, task: RunTask, invocation: Invocation) -> int:
    selection = invocation.select([port], task.stage or invocation.settings[STAGE])
    return run_and_print(invocation, replace(selection, settings=task.adjust(selection.settings)))


def _query(task: QueryTask, invocation: Invocation) -> int:
    answer = task.answer(invocation.settings)
    if invocation.settings.json:
        print_json(answer.document)
    if answer.refusal:
        raise BadInput(answer.refusal)
    if not invocation.settings.json:
        for line in answer.lines:
            print(printable(line))
    return answer.status


def _shell(port: Entry, invocation: Invocation) -> int:
    return _enter(port, invocation, ())


def _exec(port: Entry, invocation: Invocation) -> int:
    if not invocation.remainder:
        raise BadInput(f"no command was given. Put it after --: {port.id}.exec -- rocminfo")
    return _enter(port, invocation, invocation.remainder)


def _enter(port: Entry, invocation: Invocation, argv: Sequence[str]) -> int:
    from rocmports.cli.plan_output import show_plan
    from rocmports.cli.terminal import Progress, Terminal
    from rocmports.run.shell import run
    from rocmports.run.user_command import prepare

    command = prepare(invocation.select([port]), argv)
    if invocation.settings.dry_run:
        show_plan(invocation, command.preview())
        return 0
    # Standard output is the command's own.
    return run(command, Progress(Terminal(json=True, verbose=invocation.terminal.verbose)))
