"""What rehearsals and emulations share: preloading, and telling our faults from the program's."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from rocmports.binary import matching
from rocmports.bundle.contents import binary, policy
from rocmports.engines.base import Executor
from rocmports.errors import Error, Infra
from rocmports.gpus.virtual import code_object, trace
from rocmports.gpus.virtual.kind import Rehearsal
from rocmports.gpus.virtual.trace import Trace
from rocmports.plan.steps import Command, join
from rocmports.results.model import Verdict
from rocmports.scheduler.command import TRACE, CommandRun
from rocmports.system.activity import Activity, TimedOut
from rocmports.text import tail

NOT_SERVED = "not_served"
"""The key of `Verdict.rehearsal` that says why optional virtual GPUs could not be had."""
_CHECK_LIMIT = 120.0
_RUNTIME_DOES_NOT_LOAD = 2


@contextmanager
def preloadable(step: Command) -> Iterator[Command]:
    """Yield `step` with a path to its library that holds no space or colon, as the loader needs."""
    gpus = step.virtual_gpus
    if not gpus or step.image or not re.search(r"[\s:]", str(gpus.library)):
        yield step
        return
    with tempfile.TemporaryDirectory(prefix="rocmports-", dir="/tmp") as folder:
        link = Path(folder, gpus.library.name)
        link.symlink_to(gpus.library)
        yield replace(
            step,
            rehearsal=step.rehearsal and replace(step.rehearsal, library=link),
            emulation=step.emulation and replace(step.emulation, library=link),
        )


class VirtualRun(CommandRun):
    def _not_served(self, shortfall: str, *, optional: bool) -> Verdict:
        """End a command for which the virtual GPU fell short: as `infra`, or else as not run."""
        step = self.step
        gpu = f"{'emulated' if step.emulation else 'virtual'} {step.gfx}"
        reason = f"the {gpu} does not serve this ROCm or program: {shortfall}"
        if not optional:
            raise Infra(f"{reason}. Try another release, or a real GPU.")
        return Verdict(rehearsal={NOT_SERVED: reason})

    def _check_runtime(self, executor: Executor, step: Command, seen: Trace) -> str:
        """Try our own program on the runtime that was used. Return what goes wrong, if anything."""
        gpus = step.virtual_gpus
        assert gpus
        runtime = next((path for path in seen.files if _stem(path) == "libamdhip64"), None)
        if not runtime or not seen.opened or _lacks_part_of_the_runtime(seen):
            return ""  # The virtual GPU had no part in it.
        beside = str(PurePosixPath(runtime).parent)
        search = step.env.get("LD_LIBRARY_PATH")
        check = replace(
            step,
            rehearsal=Rehearsal(
                targets=gpus.targets,
                library=gpus.library,
                checker=gpus.checker,
                machine=gpus.machine,
            ),
            emulation=None,
            argv=[gpus.checker, runtime, gpus.test_kernel],
            env={**step.env, "LD_LIBRARY_PATH": join(beside, ":", search) if search else beside},
        )
        folder = self.folder / "check"
        folder.mkdir(exist_ok=True)
        with Activity("check", folder / "output.log", self.activity.cancel) as activity:
            activity.limit(_CHECK_LIMIT)
            try:
                status = self._run(executor, check, folder, activity).status
            except TimedOut:
                return f"a test kernel of our own hung for {_CHECK_LIMIT:g} s"
        launched = code_object.KERNEL in trace.read(folder / TRACE).kernels
        if status == _RUNTIME_DOES_NOT_LOAD or (launched and not status):
            return ""
        complaint = re.search(r"^checker: (.*)", tail(activity.log), re.M)
        said = complaint[1] if complaint else f"status {status}"
        return f"copies and a launch of our own fail too ({said})"


def _stem(path: str) -> str:
    return policy.stem(PurePosixPath(path).name)


def _lacks_part_of_the_runtime(seen: Trace) -> bool:
    """Tell whether HIP looked in vain for a library that it needs on any GPU."""
    return bool(policy.ESSENTIAL & {*map(_stem, seen.missed)} - {*map(_stem, seen.files)})


def built_for_others(executor: Executor, seen: Trace, gfx: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each file that was used and has GPU code, but none for `gfx`, with its targets."""
    root = executor.root()
    for path in map(PurePosixPath, seen.files):
        with suppress(Error, OSError):
            found = binary.load(root, path)
            if not found or not found.targets or found.stem in policy.OPTIONAL_FOR:
                continue
            if not any(matching.serves(target, gfx) for target in found.targets):
                yield path.name, found.targets
