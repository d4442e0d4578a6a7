"""The steps that install what --with names."""

import shutil
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.plan.job import Job
from rocmports.plan.steps import OUT, Arg, Call, Runtime, Step
from rocmports.recipes.pip import Downloaded, Installed, Pip
from rocmports.run.any_program.requirements import Requirements
from rocmports.run.any_program.working_copy import repository_of
from rocmports.system import files
from rocmports.text import read_text


def install(job: Job, wanted: Requirements, here: Path) -> Installed:
    """pip runs in the folder `here` if it has files to read, which may name others from there."""
    wheels = _gather(job, wanted.wheels)
    pip, needs = Pip(job, job.image), list[Step]([wheels])
    download = partial(_download, pip, here if wanted.files else OUT)
    listed = {file: _in_its_repository(file) for file in wanted.files}
    # Once one requirement has a hash, pip wants one for all. So those files go first, alone.
    if hashed := {file: listed.pop(file) for file in [*listed] if "--hash" in read_text(file)}:
        checked = download("check their hashes", [], hashed, [], [])
        listed[checked.folder / "install.txt"] = checked.folder / "install.txt"
        needs.append(checked.step)
    found = download("install", wanted.words, listed, wheels.outputs, needs)
    return pip.install(wheels.outputs[0], found, needs=[wheels])


def _download(
    pip: Pip,
    cwd: Path,
    purpose: str,
    requires: Sequence[str],
    listed: Mapping[Path, Arg],
    arguments: Sequence[Arg],
    needs: Sequence[Step],
) -> Downloaded:
    """`listed` has each file of requirements, with the word by which a container finds it."""
    words: dict[Arg, Arg] = {str(file): word for file, word in listed.items()}
    requires = [*requires, *(word for file in listed for word in ("-r", str(file)))]
    found = pip.download(purpose, requires, arguments, needs=needs, cwd=cwd)
    argv = [words.get(word, word) for word in found.step.argv]
    return replace(found, step=replace(found.step, argv=argv))


def _in_its_repository(file: Path) -> Arg:
    """A file of requirements may name others, and folders of wheels, from its own place."""
    top = repository_of(file.parent)
    return top, f"/{file.relative_to(top).as_posix()}"


def _gather(job: Job, wheels: Sequence[Path]) -> Call:
    """Return the step that copies `wheels` to one folder."""
    folder = job.workspace / f"wheels-{files.digest(wheels)}"
    signs = [files.signs_of_change(wheel, wheel.stat()) for wheel in wheels]
    return Call(
        name=f"{job.label}/gather the wheels",
        function=partial(_copy_wheels, [*map(str, wheels)], signs, folder),
        outputs=(folder,),
        workspace=job.workspace,
    )


def _copy_wheels(wheels: Sequence[str], signs: object, folder: Path, runtime: Runtime) -> None:
    """`signs` is only there for the step's key, so that a rebuilt wheel is installed."""
    with files.replacing(folder) as scratch:
        scratch.mkdir()
        for wheel in wheels:
            shutil.copy(wheel, scratch)
        if not wheels:
            _write_empty_wheel(scratch)


def _write_empty_wheel(folder: Path) -> None:
    """`install_wheels` takes a folder with no wheel for a build that made none."""
    texts = {
        "METADATA": "Metadata-Version: 2.1\nName: rocmports-nothing\nVersion: 0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / "rocmports_nothing-0-py3-none-any.whl", "w") as wheel:
        for name, text in texts.items():
            wheel.writestr(zipfile.ZipInfo(f"rocmports_nothing-0.dist-info/{name}"), text)
