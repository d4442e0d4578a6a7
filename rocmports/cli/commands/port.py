"""Each port's tasks: image, build, test, bundle, shell, exec, and those that it describes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from rocmports.cli.commands.run import run_and_print
from rocmports.cli.task import Invocation, Task, print_json
from rocmports.config.settings import REFRESH, Settings
from rocmports.errors import BadInput
from rocmports.plan.port import Entry
from rocmports.plan.port_tasks import QueryTask, RunTask
from rocmports.run.flags import SHELL, STAGE, TAG, run_options
from rocmports.text import printable

_IMAGE = RunTask(name="image", help="Build the image of PORT, and check its ROCm.", stage="image")
_BUILD = RunTask(name="build", help="Build PORT.", stage="build")
_TEST = RunTask(name="test", help="Build PORT, and run its suites.", stage="test")
_BUNDLE = RunTask(name="bundle", help="Pack the archives of PORT, and try them.", stage="bundle")
_LIKE_A_RUN = "with the image, user, devices and mounts of a run."


def tasks(entry: Entry) -> Iterator[Task]:
    options = run_options([entry])
    usual = _IMAGE, _BUILD, _TEST, *([_BUNDLE] if entry.bundles else [])
    for own in (*usual, *entry.own_tasks):
        name = f"{entry.id}.{own.name}"
        purpose = own.help.replace("PORT", entry.id) if own in usual else own.help
        if isinstance(own, QueryTask):
            flags = [*own.options, Settings.json]
            yield Task(name, purpose, flags, partial(_query, own), examples=own.examples)
            continue
        flags = [*own.options, *([] if own.stage else [STAGE]), *options]
        if own is _IMAGE:
            flags += [TAG, REFRESH]
        body = partial(_run, entry, own)
        yield Task(name, purpose, flags, body, port=entry, stage=own.stage, examples=own.examples)
    flags = [*SHELL, *options]
    for name, purpose, enter in (
        ("shell", "Open a shell", _shell),
        ("exec", "Run the command after --", _exec),
    ):
        yield Task(
            f"{entry.id}.{name}",
            f"{purpose} {_LIKE_A_RUN}",
            flags,
            partial(enter, entry),
            port=entry,
        )


def _run(entry: Entry, own: RunTask, invocation: Invocation) -> int:
    selection = invocation.select([entry], own.stage or invocation.settings[STAGE])
    if own is _IMAGE and invocation.settings[TAG]:
        from rocmports.run.name_image import with_name

        selection = with_name(selection, entry)
    return run_and_print(invocation, replace(selection, settings=own.adjust(selection.settings)))


def _query(own: QueryTask, invocation: Invocation) -> int:
    answer = own.answer(invocation.settings)
    if invocation.settings.json:
        print_json(answer.document)
    if answer.refusal:
        raise BadInput(answer.refusal)
    if not invocation.settings.json:
        for line in answer.lines:
            print(printable(line))
    return answer.status


def _shell(entry: Entry, invocation: Invocation) -> int:
    return _enter(entry, invocation, ["cmd" if invocation.settings.system == "windows" else "bash"])


def _exec(entry: Entry, invocation: Invocation) -> int:
    if not invocation.remainder:
        raise BadInput(f"no command was given. Put it after --: {entry.id}.exec -- rocminfo")
    return _enter(entry, invocation, invocation.remainder)


def _enter(entry: Entry, invocation: Invocation, argv: Sequence[str]) -> int:
    from rocmports.cli.plan_output import show_plan
    from rocmports.run import shell

    command = shell.prepare(invocation.select([entry]), argv)
    if invocation.settings.dry_run:
        show_plan(invocation, command.preview())
        return 0
    return shell.run(command, invocation.terminal.progress)
