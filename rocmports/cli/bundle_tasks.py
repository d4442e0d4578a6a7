"""The bundle.* tasks, which work on any ROCm program and on anyone's archive."""

import re

from rocmports.cli.task import print_json, task
from rocmports.errors import BadInput
from rocmports.plan import options as o
from rocmports.plan.settings import Settings
from rocmports.rocm import targets
from rocmports.text import printable


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f"{text!r} is not a regular expression: {error}.") from None
    return text


def _glibc(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){1,2}", text):
        raise BadInput(f"{text!r} is not a version of glibc, such as 2.28.")
    return tuple(map(int, text.split(".")))


PATH = o.positional("path", "An ELF file, a folder, a tarball or a wheel.", o.existing)
KERNEL = o.repeated("kernel", "A regular expression that a kernel's name must match.", _pattern)
GLIBC = o.value("glibc", "The oldest glibc that it must run on, such as 2.28.", _glibc, ())
SELF_CONTAINED = o.switch("self-contained", "Fail if a library must come from outside.")


@task("bundle.audit", PATH, Settings.gfx, KERNEL, GLIBC, SELF_CONTAINED, Settings.json)
def audit(settings: Settings) -> int:
    """Show which GPUs a file, folder, tarball or wheel has code for, and what would stop it."""
    from rocmports.bundle import audit as auditing

    gpus = dict.fromkeys(gfx for name in settings.gfx for gfx in targets.members(name))
    demands = auditing.Demands(
        gpus=tuple(gpus),
        kernels=settings[KERNEL],
        self_contained=settings[SELF_CONTAINED],
        glibc=settings[GLIBC],
    )
    report = auditing.audit(settings[PATH], demands)
    if settings.json:
        print_json(report.as_json())
    else:
        print(printable(report.as_text()))
    return int(not report.ok)


TASKS = [audit]
