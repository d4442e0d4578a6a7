"""What rehearsals and emulations share: telling our faults and ROCm's from the program's."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.bundle.contents import binary, policy
from rocmports.engines.base import Executor
from rocmports.errors import Error, Infra
from rocmports.gpus.evidence import Launches
from rocmports.gpus.virtual import code_object, loading, printed, trace
from rocmports.gpus.virtual.diagnosis import Ending
from rocmports.gpus.virtual.driver import Rehearsal
from rocmports.gpus.virtual.loading import Loading
from rocmports.gpus.virtual.trace import Trace
from rocmports.plan.steps import OUT, Command, join
from rocmports.results.model import Rehearsed, Verdict
from rocmports.rocm import installed
from rocmports.scheduler import port_code
from rocmports.scheduler.command import TRACE, CommandRun
from rocmports.system.activity import Activity, TimedOut
from rocmports.text import tail

_CHECK_LIMIT = 120.0
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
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
        yield replace(step, virtual_gpus=replace(gpus, library=link))


class VirtualRun(CommandRun):
    def _not_served(self, shortfall: str, *, optional: bool) -> Verdict:
        """The virtual GPU is at fault: that is `infra`, or `not-run` if it was optional."""
        step = self.step
        gpu = f"{'emulated' if step.emulation else 'virtual'} {step.gfx}"
        reason = f"the {gpu} does not serve this ROCm or program: {shortfall}"
        if not optional:
            raise Infra(f"{reason}. Try another release, or a real GPU.")
        return Verdict(rehearsal={"not_served": reason})

    def _loading(self, seen: Trace, launches: Launches, raw: Path | None, start: int) -> Loading:
        """Return what the trace shows, and the output in `raw`, which begins at `start`."""
        read = raw and partial(printed.excerpt, raw, start, loading.COMPLAINTS)
        said = port_code.call(read, self.activity) if read else ""
        return Loading(
            gfx=self.step.gfx, trace=seen, printed="\n".join([said, *launches.fatal_lines])
        )

    def _with_files(self, executor: Executor, ending: Ending) -> Ending:
        """Add the targets of the files that were used, and whose they are. That takes time."""
        gpus, root, targets = self.step.virtual_gpus, executor.root(), {}
        assert gpus
        for path in ending.trace.files:
            with suppress(Error, OSError):
                found = binary.load(root, PurePosixPath(path))
                if found and found.targets and not _is_optional(found, ending.trace):
                    targets[path] = found.targets
        contained = self.step.image is not None
        prefix = self.executors.layout.resolve(gpus.rocm, OUT, contained=contained)

        def is_the_releases(path: str) -> bool:
            is_there = installed.is_among_libraries(root, prefix, PurePosixPath(path))
            return is_there and _is_named_as_rocms(PurePosixPath(path))

        known = replace(ending.loading, targets=targets, is_the_releases=is_the_releases)
        return replace(ending, loading=known)

    def _check_runtime(self, executor: Executor, step: Command, ending: Ending) -> str:
        """Return what of ours may have made a program fail, if anything.

        Our own program is tried on the same runtime. If it passes, the requests that were refused
        to it too are harmless. So are all, if what the program could not load explains its failure.
        """
        gpus, seen = step.virtual_gpus, ending.trace
        assert gpus
        if _lacks_part_of_the_runtime(seen):
            return ""
        harmless = seen.unanswered if ending.load_failure() else []
        runtime = next((path for path in seen.files if _stem(path) == "libamdhip64"), None)
        if not runtime or not seen.opened:
            return seen.first_unanswered(harmless)  # Otherwise the virtual GPU had no part in it.
        if _OVERRIDE in step.env and seen.launches:  # Our kernel is not for that other target.
            return seen.first_unanswered(harmless)
        env = {name: value for name, value in step.env.items() if name != _OVERRIDE}
        beside = str(PurePosixPath(runtime).parent)
        search = step.env.get("LD_LIBRARY_PATH")
        check = replace(
            step,
            virtual_gpus=Rehearsal(
                targets=gpus.targets,
                library=gpus.library,
                checker=gpus.checker,
                machine=gpus.machine,
                emulators=gpus.emulators,
            ),
            read=None,
            argv=[gpus.checker, runtime, gpus.test_kernel],
            env={**env, "LD_LIBRARY_PATH": join(beside, ":", search) if search else beside},
        )
        folder = self.folder / "check"
        folder.mkdir(exist_ok=True)
        with Activity("check", folder / "output.log", self.activity.cancel) as activity:
            activity.limit(_CHECK_LIMIT)
            try:
                status = self._run(executor, check, folder, activity).status
            except TimedOut:
                return f"a test kernel of our own hung for {_CHECK_LIMIT:g} s"
        ours = trace.read(folder / TRACE)
        if status == _RUNTIME_DOES_NOT_LOAD or (code_object.KERNEL in ours.kernels and not status):
            return seen.first_unanswered([*harmless, *ours.unanswered])
        complaint = re.search(r"^checker: (.*)", tail(activity.log), re.M)
        said = complaint[1] if complaint else f"status {status}"
        return f"copies and a launch of our own fail too ({'; '.join([said, *ours.unanswered])})"


def _stem(path: str) -> str:
    return policy.stem(PurePosixPath(path).name)


def _is_named_as_rocms(path: PurePosixPath) -> bool:
    """Tell by its name a library of ROCm's, its kernel data, or a program such as rocblas-bench."""
    library = re.sub(r"(.+)-(?:bench|test)$", r"lib\1", path.name)
    marks = "Tensile", f"/{installed.DEBIANS_PROGRAMS}/"
    return policy.is_rocm_library(library) or any(mark in str(path) for mark in marks)


def _lacks_part_of_the_runtime(seen: Trace) -> bool:
    """Tell whether HIP looked in vain for a library that it needs on any GPU."""
    return bool(policy.ESSENTIAL & {*map(_stem, seen.missed)} - {*map(_stem, seen.files)})


def _is_optional(library: binary.Binary, seen: Trace) -> bool:
    """Tell whether it may lack the target, since another library has its own kernels."""
    has_failed = any(error.startswith(f"{library.path} (") for error in seen.load_errors)
    return library.stem in policy.OPTIONAL_FOR and not has_failed


def summary(seen: Trace, ending: str) -> Rehearsed:
    return {
        "kernels": list(seen.kernels),
        "launches": len(seen.launches),
        "code_objects": seen.code_objects,
        "files": seen.files,
        "ending": ending,
    }
