"""The tasks that run anyone's program or archive with no real GPU: emulate and rehearse."""

from rocmports.cli.commands.bundle import ON_WRONG_RESULTS, ONE_PROGRAM
from rocmports.cli.commands.run import print_plan
from rocmports.cli.task import Invocation, task, without
from rocmports.config import options as o
from rocmports.config.settings import Settings

PROGRAM = o.positional("program", "A program, or an archive. Its arguments follow --.", str)
_OF_GPUS = (Settings.gpu_policy, Settings.sanitize, Settings.devices, Settings.gpu_wait)
_SHARED = without(ONE_PROGRAM, *_OF_GPUS)


@task("emulate", PROGRAM, Settings.sanitize, *_SHARED)
def emulate(invocation: Invocation) -> int:
    """Run a program on emulated GPUs, which compute. It must exit with status 0."""
    return _run(invocation, "emulated")


@task("rehearse", PROGRAM, ON_WRONG_RESULTS, *_SHARED)
def rehearse(invocation: Invocation) -> int:
    """See whether a program loads and launches its kernels on GPUs that you do not have."""
    return _run(invocation, "virtual")


def _run(invocation: Invocation, gpu_policy: str) -> int:
    from rocmports.cli.run_output import conclude, show_emulations, show_rehearsals
    from rocmports.run import any_program
    from rocmports.run.execution import run_selection

    settings = invocation.settings.but(gpu_policy=gpu_policy)
    progress = invocation.progress
    port, settings = any_program.port(
        settings, settings[PROGRAM], invocation.remainder, progress, settings[ON_WRONG_RESULTS]
    )
    selection = invocation.select_own(port, settings)
    if settings.dry_run:
        return print_plan(invocation, selection)
    show = show_emulations if gpu_policy == "emulated" else show_rehearsals
    return conclude(invocation, run_selection(selection, progress), show)


TASKS = [emulate, rehearse]
