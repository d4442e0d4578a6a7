"""On the host, in a user's image and under a wrapper, a bundle is tried beside an installed ROCm.

The loader would make up there for whatever the bundle lacks, so the trial fails if it does.
"""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rocmports.bundle.contents import policy, tensile
from rocmports.plan import variables
from rocmports.plan.job import Job
from rocmports.plan.steps import OUT, Command, Output, join
from rocmports.results.model import Case, Verdict

_CHECK = "uses no installed ROCm"
_LOG = "loaded-libraries"
"""glibc's loader writes this file, with the id of each process after its name."""
_LOADED = re.compile(rb"calling init: (/.*)")
_SYSTEM = ("/usr", "/opt", "/lib", "/lib64")


@dataclass(frozen=True)
class Installation:
    prefix: str
    cache: Path

    @staticmethod
    def of(job: Job, *, in_its_image: bool = False) -> "Installation | None":
        """Return the ROCm that a trial of this job could reach, if there is one."""
        if (job.rocm.bare and not in_its_image) or job.rocm.on_windows:
            return None
        return Installation(str(join(job.rocm.path)), job.settings.cache)

    def complaint(self, used: Iterable[str], *unpacked_in: Path) -> str:
        """Return what is wrong, if one of the files that a bundle `used` is the installation's."""
        ours = self.cache / "builds", self.cache / "scratch", *unpacked_in
        for path in used:
            if self._holds(path) and not _is_below(path, *ours):
                return (
                    f"the bundle used {path}, which a machine with no ROCm lacks. "
                    "Add it to the bundle as a plugin."
                )
        return ""

    def _holds(self, path: str) -> bool:
        """A distribution's ROCm shares its folder with other libraries, so there the name tells."""
        name = Path(path).name
        if policy.is_rocm_library(name) or tensile.work_of(name):
            return _is_below(path, self.prefix, *_SYSTEM)
        is_extra = bool(policy.LIBRARY.fullmatch(name)) and policy.stem(name) not in policy.SYSTEM
        return is_extra and self.prefix not in ("/", *_SYSTEM) and _is_below(path, self.prefix)


def _is_below(path: str, *folders: Path | str) -> bool:
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(os.path.realpath(folder)) for folder in folders)


def watched(job: Job, command: Command, *, in_its_image: bool = False) -> Command:
    """Return a trial that fails if it loads a library of an installed ROCm."""
    if job.rocm.on_windows:
        return _off_the_path(command)
    if not (installed := Installation.of(job, in_its_image=in_its_image)) or command.rehearsal:
        return command
    env = {**command.env, "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": OUT / _LOG}
    return replace(command, env=env, review=partial(_review, installed, command.review))


def _off_the_path(command: Command) -> Command:
    """Windows looks for DLLs on PATH, so take from it each folder that has ROCm's compiler."""
    folders = variables.declared().get("PATH", "").split(os.pathsep)
    kept = [folder for folder in folders if not any(Path(folder).glob("hipcc*"))]
    if kept == folders:
        return command
    return replace(command, env={**command.env, "PATH": os.pathsep.join(kept)})


def _review(
    installed: Installation,
    earlier: Callable[[Output, Verdict], Verdict] | None,
    output: Output,
    verdict: Verdict,
) -> Verdict:
    verdict = earlier(output, verdict) if earlier else verdict
    loaded: list[str] = []
    for log in sorted(output.folder.glob(f"{_LOG}.*")):
        loaded += map(os.fsdecode, _LOADED.findall(log.read_bytes()))
        log.unlink()
    if message := installed.complaint(loaded, output.folder):
        verdict.cases.append(Case(_CHECK, "failed", message=message, selectable=False))
    return verdict
