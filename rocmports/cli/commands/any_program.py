"""The tasks that work on anyone's ROCm program or archive: bundle.*, emulate and rehearse."""

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rocmports.bundle.flags import OPTIONS
from rocmports.cli.arguments import passed_on
from rocmports.cli.commands.run import print_plan, run_and_print
from rocmports.cli.task import Invocation, print_json, task, without
from rocmports.config import options as o
from rocmports.config.settings import SHARED, Settings
from rocmports.errors import BadInput
from rocmports.rocm import targets
from rocmports.run.any_program.flags import MODULE, PACKAGES, TO_RUN, WITH
from rocmports.run.flags import VERBOSE
from rocmports.text import printable

if TYPE_CHECKING:
    from rocmports.gpus.virtual.driver import OnWrongResults


def _glibc(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){1,2}", text):
        raise BadInput(f"{text!r} is not a version of glibc, such as 2.28.")
    return tuple(map(int, text.split(".")))


PATH = o.flag_only(
    o.repeated("path", "ELF or PE files, folders, tarballs, zips or wheels.", o.existing)
)
PATH.shape, PATH.required = "positional", True
KERNEL = o.repeated(
    "kernel",
    "Fail unless some kernel's name matches this regular expression.",
    o.regular_expression,
)
GLIBC = o.value(
    "glibc", "Fail if the files need a newer glibc than this, such as 2.28.", _glibc, ()
)
SELF_CONTAINED = o.switch(
    "self-contained",
    "Fail if the files need a library that they do not include. "
    "System libraries such as glibc do not count.",
)
PROGRAM = o.positional(
    "program",
    "A program or library, on the host or in the image. "
    "With --keep-used, put the program's arguments after `--`.",
    str,
)
PLUGIN = o.repeated(
    "plugin",
    "Add a library that the program opens with dlopen, or a folder of them. Repeatable.",
    str,
)
DATA = o.repeated(
    "data",
    "Add the file or folder PATH to the archive, at PLACE. Repeatable.",
    o.assignment,
)
ARCHIVE = o.positional("archive", "The bundle's archive.", o.existing)
ON_WRONG_RESULTS: "o.Option[OnWrongResults]" = o.flag_only(
    o.value(
        "on-wrong-results",
        "What the program does on wrong results: ignores (default), exits, aborts or waits. "
        "A rehearsal's results are always wrong, so the reaction that you name is not a failure.",
        o.choice("ignores", "exits", "aborts", "waits"),
        "ignores",
    )
)
_OF_PORTS = (
    "suite select skip test shard source ref prebuilt patch incremental expected-failures baseline"
)
ONE_PROGRAM = [option for option in (*SHARED, VERBOSE) if option.name not in _OF_PORTS.split()]
_PACKING = without(ONE_PROGRAM, Settings.sanitize, Settings.gpu_wait)
_SUBJECT = TO_RUN, MODULE, WITH, PACKAGES
_OF_GPUS = (Settings.gpu_policy, Settings.sanitize, Settings.devices, Settings.gpu_wait)
_WITHOUT_GPUS = without(ONE_PROGRAM, *_OF_GPUS)


@task("bundle.audit", PATH, Settings.gfx, KERNEL, GLIBC, SELF_CONTAINED, Settings.json)
def audit(invocation: Invocation) -> int:
    """Show which GPUs a file, folder, archive or wheel has code for, and whether it can load."""
    from rocmports.bundle.audit import paths, report

    settings = invocation.settings
    named = (gfx for name in settings.gfx for gfx in targets.members(name))
    typed = settings.texts.get("gfx", ())
    gpus = dict.fromkeys(gpu for gfx in named for gpu in targets.with_modes(gfx, typed))
    own = None
    if not gpus:
        from rocmports.gpus import kinds

        own = kinds.machine(settings).default_gfx
    demands = report.Demands(
        gpus=tuple(gpus),
        default=(own,) if own else (),
        kernels=settings[KERNEL],
        self_contained=settings[SELF_CONTAINED],
        glibc=settings[GLIBC],
    )
    reports = paths.audit_each(settings[PATH], demands)
    if settings.json:
        print_json(report.as_json(reports))
    else:
        print(printable(report.as_text(reports)))
    return int(not all(each.ok for each in reports.values()))


@task("bundle.make", PROGRAM, PLUGIN, DATA, *OPTIONS, ON_WRONG_RESULTS, *_PACKING)
def make(invocation: Invocation) -> int:
    """Pack a ROCm program or library into an archive that runs with no ROCm installed."""
    from rocmports.bundle.make import packing_port
    from rocmports.run.unrecorded import release_in_image

    settings = invocation.settings
    if settings.image and not settings.rocm and not settings.dry_run:
        settings = settings.but(rocm=release_in_image(settings, invocation.progress))
    contents = settings[PROGRAM], settings[PLUGIN], settings[DATA]
    reaction = settings[ON_WRONG_RESULTS]
    port, settings = packing_port(settings, *contents, invocation.remainder, reaction)
    return run_and_print(invocation, invocation.select_own(port, settings, "bundle"))


@task("bundle.smoke", ARCHIVE, *ONE_PROGRAM)
def smoke(invocation: Invocation) -> int:
    """Smoke-test a bundle in an image with no ROCm. Put the command to run after `--`."""
    from rocmports.bundle.smoke import smoke_port

    settings = invocation.settings
    port, settings = smoke_port(settings, settings[ARCHIVE], invocation.remainder)
    return run_and_print(invocation, invocation.select_own(port, settings))


@task("emulate", *_SUBJECT, Settings.sanitize, *_WITHOUT_GPUS)
def emulate(invocation: Invocation) -> int:
    """Run a program on emulated GPUs, which give real results. It must exit with status 0."""
    return _run(invocation, emulate.options, "emulated")


@task("rehearse", *_SUBJECT, ON_WRONG_RESULTS, *_WITHOUT_GPUS)
def rehearse(invocation: Invocation) -> int:
    """See whether a program loads and launches its kernels on GPUs that you do not have."""
    return _run(invocation, rehearse.options, "virtual")


def _run(invocation: Invocation, options: Sequence[o.Option[Any]], gpu_policy: str) -> int:
    from rocmports.cli.program_output import show
    from rocmports.cli.run_output import conclude
    from rocmports.run.any_program import subjects
    from rocmports.run.any_program.port import Trial

    settings, progress = invocation.settings.but(gpu_policy=gpu_policy), invocation.progress
    words = [*passed_on(invocation.words, MODULE, options), *invocation.remainder]
    subject, settings = subjects.find(settings, words, progress)
    trial = Trial.of(subject, settings, settings[ON_WRONG_RESULTS])
    selection = invocation.select_own(trial.port, settings)
    if settings.dry_run:
        return print_plan(invocation, selection)
    return conclude(invocation, trial.run(selection, progress), partial(show, trial))


TASKS = [emulate, rehearse, audit, make, smoke]
