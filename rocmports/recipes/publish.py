"""Hands a file that was built over to the user, with its checksum."""

import shutil
from functools import partial
from pathlib import Path

from rocmports.errors import Failed
from rocmports.plan.job import Job, refuse_if_incremental
from rocmports.plan.steps import Call, Runtime, Step
from rocmports.results.model import Case, Verdict
from rocmports.system import files


def publish(
    job: Job, made: Step, pattern: str, path: Path, *, needs: tuple[Step, ...] = ()
) -> Step:
    """Copy the files that match `pattern`, beside the first output of `made`, to the user.

    `path` is the new name of the one file, or has a `*` in its name to keep theirs.
    """
    refuse_if_incremental(job)
    return Call(
        name=f"{job.label}/write {path.parent.name}/{path.name}",
        function=partial(_publish, made.outputs[0].parent, pattern, path),
        needs=(made, *needs),
        workspace=made.workspace,
    )


def _publish(folder: Path, pattern: str, path: Path, runtime: Runtime) -> Verdict:
    if not (found := sorted(folder.glob(pattern))):
        raise Failed(f"the build ended well, but made no {pattern}.")
    places = {path.with_name(file.name) if "*" in path.name else path: file for file in found}
    verdict = Verdict(cases=[Case(f"write {Path(pattern).name}", "passed")])
    for place, file in places.items():
        with files.replacing(place) as scratch:
            shutil.copyfile(file, scratch)
            checksum = files.sha256(scratch)
        files.write_text(Path(f"{place}.sha256"), f"{checksum}  {place.name}\n")
        runtime.say(str(place))
        size = place.stat().st_size
        verdict.archives.append({"path": str(place), "sha256": checksum, "size": size})
    files.keep_out_of_git(path.parent)
    return verdict
