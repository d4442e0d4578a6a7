"""Finds AMD's PyTorch wheel for a release, checks that it fits, and installs it."""

import re
import shutil
import zipfile
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rocmports.api import (
    BadInput,
    Call,
    Infra,
    Installed,
    Job,
    Release,
    Runtime,
    Step,
    Unsupported,
    Verdict,
    install_wheels,
    replacing,
    under_own_name,
    versions,
)

from .flags import PYTHON, WHEEL
from .layout import DATA

_NAME = re.compile(
    r"torch-(?P<series>\d+\.\d+)[^-]*(?:-\d[^-]*)?-(?:cp3(?P<minor>\d+)|py3)-.+\.whl"
)
_FIELD = re.compile(r"^(\w+)(?::[^=\n]+)? *= *['\"]([^'\"\n]+)", re.M)


@dataclass(frozen=True)
class Wheel:
    path: Path
    needs: tuple[Step, ...]
    """The step that downloads it, unless it is the user's file."""
    series: str
    """Its version of PyTorch, such as 2.9."""
    python: str


def series_for(release: Release) -> str:
    """Return the version of AMD's wheel, which is that of the default source, or nothing."""
    first, preview, therock = (
        versions.at_least(release.version, DATA["wheel"][key])
        for key in ("first", "first_preview", "first_from_therock")
    )
    if release.distribution or not first or (preview and not therock):
        return ""
    row = versions.row_for(release.version, DATA["sources"]) or {}
    return str(row["ref"]).removeprefix("release/")


def is_from_therock(release: Release) -> bool:
    first = DATA["wheel"]["first_from_therock"]
    return bool(series_for(release)) and versions.at_least(release.version, first)


def _folder(release: Release) -> str:
    return str(DATA["wheel"]["folder"]).replace("VERSION", versions.trimmed(release.version))


def is_named(job: Job) -> bool:
    """Tell whether --wheel, which other ports take too, names one of PyTorch."""
    return bool(re.search(r"(^|[/\\])torch-[^/\\]+\.whl", str(job.settings[WHEEL])))


def find(job: Job) -> Wheel:
    """Return the wheel that --wheel names, or else AMD's."""
    if named := job.settings[WHEEL]:
        downloads = () if isinstance(named, Path) else (job.download(named),)
        path = downloads[0].path if downloads else Path(named)
        if not (match := _NAME.fullmatch(path.name)):  # Other ports take --wheel too.
            raise Unsupported(f"--wheel names {path.name}, and not torch-VERSION-TAGS.whl")
        python = f"3.{match['minor']}" if match["minor"] else "3"
        return Wheel(path, downloads, match["series"], job.settings[PYTHON] or python)
    if not (series := series_for(job.release)):
        raise Unsupported("AMD has no PyTorch wheel for this release; pass --wheel")
    python = job.settings[PYTHON] or DATA["wheel"]["python"]
    rocm, tag = re.escape(versions.trimmed(job.release.version)), "cp" + python.replace(".", "")
    version = rf"{re.escape(series)}\.\d+\+rocm{rocm}(\.0)?(\.lw)?(\.git\w+)?"
    page = _folder(job.release)
    if is_from_therock(job.release):
        page = f"{job.rocm.package_index}torch/"
    download = job.download(page, link=rf"torch-{version}-{tag}-{tag}-[\w.]+_x86_64\.whl")
    return Wheel(download.path, (download,), series, python)


def _read(path: Path, pattern: str) -> str:
    """Return the text of the wheel's file whose name matches."""
    try:
        with zipfile.ZipFile(path) as wheel:
            name = next(name for name in wheel.namelist() if re.fullmatch(pattern, name))
            return wheel.read(name).decode(errors="replace")
    except (zipfile.BadZipFile, zlib.error, EOFError, IsADirectoryError, StopIteration):
        raise BadInput(f"{path} is not a whole wheel of PyTorch. Check --wheel.") from None


def _facts(path: Path) -> dict[str, str]:
    """Return those attributes of `torch.version` that are strings."""
    return dict(_FIELD.findall(_read(path, r"torch/version\.py")))


def ref_of_tests(job: Job, wheel: Wheel) -> Step:
    """Return the step that finds the commit in the wheel's version, or else its release branch.

    Other wheels state a commit too, but that may be one that their build made and never pushed.
    """
    name = f"{job.label}/read {wheel.path.name if job.settings[WHEEL] else 'the wheel'}"
    function = partial(_ref_of_tests, wheel.path, wheel.series)
    return Call(name=name, function=function, needs=wheel.needs, resolves=True)


def _ref_of_tests(path: Path, series: str, runtime: Runtime) -> Verdict:
    commit = _facts(path).get("git_version", "")
    is_named = f"git{commit[:7]}" in under_own_name(path).name and len(commit) == 40
    return Verdict(digest=commit if is_named else f"release/{series}")


def _stage(path: Path, folder: Path, check: Step, must_use_rocm: bool, runtime: Runtime) -> Verdict:
    """Put the wheel alone in `folder`, unless it is for CUDA or for another ROCm."""
    path, facts, rocm = under_own_name(path), _facts(path), runtime.verdict(check).rocm_version
    if "cuda" in facts:
        raise BadInput(f"{path.name} is built for CUDA. Give --wheel one for ROCm.")
    named = re.search(r"rocm(\d+(?:\.\d+)+)", path.name)
    built_for = named[1] if named else facts.get("rocm", facts.get("hip", rocm))
    # An `lw` wheel loads the ROCm that is installed. Others bring the one that their name states.
    brings_rocm = named and ".lw." not in path.name
    if brings_rocm and must_use_rocm:
        raise Unsupported(
            f"{path.name} brings its own ROCm, and would not test yours; "
            "pass --wheel, or --rocm with a release"
        )
    digits = 3 if brings_rocm else 2
    pairs = zip(re.findall(r"\d+", built_for)[:digits], re.findall(r"\d+", rocm), strict=False)
    if any(theirs != ours for theirs, ours in pairs):
        raise BadInput(
            f"{path.name} is for ROCm {built_for}, and this is {rocm}. Give --rocm the full "
            "version. If you pass --wheel, it must be built for that version."
        )
    with replacing(folder) as scratch:
        scratch.mkdir()
        shutil.copyfile(path, scratch / path.name)
    return Verdict(notes={"wheel": path.name} | ({"rocm": "the wheel's"} if brings_rocm else {}))


def _check_target(path: Path, gfx: str, runtime: Runtime) -> None:
    """pip would only warn of an extra that the wheel lacks."""
    metadata = _read(path, r"torch-[^/]+\.dist-info/METADATA")
    targets = re.findall(r"^Provides-Extra: device-(gfx\S+)", metadata, re.M)
    if targets and gfx not in targets:
        raise Infra(f"the wheel has no kernels for {gfx}. Use one of {', '.join(targets)}.")


def _where_dependencies_are(job: Job) -> list[str]:
    """Return pip's arguments. The wheel itself is a file, which pip cannot replace."""
    if not series_for(job.release):
        return []
    if not is_from_therock(job.release):
        # Only Triton is there. The wheel pins it with a +rocm version, which PyPI cannot hold.
        return ["--find-links", _folder(job.release)]
    extras = ",".join(f"device-{gfx}" for gfx in job.targets)
    return ["--index-url", job.rocm.package_index, f"torch[{extras}]"]


def install(job: Job, wheel: Wheel) -> tuple[list[Step], Installed]:
    """Return the checks of the wheel, and an environment with it and with what its tests need."""
    folder = job.workspace / "wheel"
    must_use_rocm = job.release.supplied_by_user and not job.settings[WHEEL]
    stage = partial(_stage, wheel.path, folder, job.check, must_use_rocm)
    staged = job.call(
        "inspect wheel", stage, needs=wheel.needs, outputs=[folder], workspace=job.workspace
    )
    check = partial(_check_target, wheel.path, job.gfx)
    checked = job.call(f"{job.gfx}/check the wheel's targets", check, needs=wheel.needs)
    return [staged, checked], install_wheels(
        job,
        folder,
        needs=[staged],
        python="" if job.image else wheel.python,  # The image was made with that one.
        requires=DATA["torch-py"]["requires"],
        dependencies=_where_dependencies_are(job),
    )
