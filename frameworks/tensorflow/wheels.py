"""Finds AMD's wheel for a release, and takes the C library out of a wheel."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.api import (
    MIB,
    BadInput,
    Call,
    Failed,
    Infra,
    Job,
    Release,
    Runtime,
    Step,
    Unsupported,
    Verdict,
    needed_libraries,
    replacing,
    under_own_name,
    versions,
)

from . import cards, linking
from .data import DATA, WheelRow, for_cpu, wheel_row
from .flags import INSIST, WHEEL

LIBRARIES = {"libtensorflow_cc": "libtensorflow", "libtensorflow_framework": ""}
"""The wheel's libraries, each with its classic name if that differs."""
# Recent wheels have TensorFlow's own licence only among the headers.
_LICENCE = re.compile(r"(tensorflow(/include)?|[^/]+-info(/licenses)?)/(LICENSE|THIRD_PARTY)[^/]*")
_X86_64 = 62
_INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"\n]+)"', re.M)


def about(release: Release) -> str:
    if row := wheel_row(release):
        return f"AMD's {row.about.replace('VERSION', release.version)}, or --wheel"
    return "the file that --wheel names"


def own_row(job: Job) -> WheelRow | None:
    """Return what is known of the cell's wheel. Of one that --wheel names, that may be nothing."""
    named, row = job.settings[WHEEL], wheel_row(job.release)
    if job.origin != "prebuilt" or not row:
        return None
    return row if not named or re.search(row.file, str(named)) else None


def find(job: Job) -> tuple[Path, list[Step]]:
    """Return the wheel of the prebuilt origin, and the steps that fetch it."""
    named, row = job.settings[WHEEL], wheel_row(job.release)
    own = None if job.settings[INSIST] or for_cpu(job) else own_row(job)
    if own and own.targets and job.gfx not in own.targets:
        raise Unsupported(
            f"AMD's wheel for this release cannot use {job.gfx}; pass --gfx {own.gfx}"
        )
    if isinstance(named, Path):
        return named, []
    if not named and for_cpu(job):
        raise Unsupported("AMD's wheel is not for the CPU; pass --source, --ref or --wheel")
    if named:
        download = job.download(named)
    elif not row:
        raise Unsupported("AMD has no TensorFlow wheel for this release; pass --source or --wheel")
    else:
        version = versions.trimmed(job.release.version)
        link = row.file.replace("VERSION", re.escape(version))
        download = job.download(row.index.replace("VERSION", version), row.sha256, link)
    return download.path, [download]


def need_miopen(job: Job) -> None:
    """Refuse to try a prebuilt TensorFlow on the GPU where it cannot use one."""
    row = wheel_row(job.release)
    if job.origin == "prebuilt" and not (job.release.provides("miopen") or (row and row.layer)):
        problem = "has no MIOpen, without which TensorFlow uses no GPU"
        if job.settings.gpu_policy == "required":  # The run must not pass on its CPU suites alone.
            raise Infra(f"ROCm {job.release.name} {problem}. Use another release.")
        raise Unsupported(f"this release {problem}")


def card_check(job: Job, needs: Iterable[Step] = ()) -> list[Step]:
    """Return the step that is `unsupported` if a prebuilt wheel ignores the cell's target."""
    if job.origin != "prebuilt" or job.settings[INSIST]:
        return []
    wheel, fetched = find(job)
    check = partial(_check_card, wheel, job.gfx, job.settings.gpu_policy)
    name = f"{job.label}/{job.gfx}/check the GPU target"
    return [Call(name=name, function=check, needs=(*fetched, *needs))]


def _check_card(path: Path, gfx: str, gpu_policy: str, runtime: Runtime) -> None:
    with reading(locate(path)) as wheel:
        names = (name for name in wheel.namelist() if name.endswith(cards.HEADERS))
        cards.require(gfx, (wheel.read(name).decode() for name in names), "this wheel", gpu_policy)


def locate(source: Path) -> Path:
    """Return a folder's newest wheel, or a downloaded wheel under its own name."""
    if source.is_dir():
        if not (found := list(source.glob("*.whl"))):
            raise Failed(f"there is no wheel in {source}.")
        return max(found, key=lambda path: path.stat().st_mtime_ns)
    return under_own_name(source)


@contextmanager
def reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as wheel:
            yield wheel
    except (zipfile.BadZipFile, zlib.error, EOFError, IsADirectoryError) as error:
        raise BadInput(f"{path} is not a whole wheel ({error}). Check --wheel.") from None


def _require_library(path: Path, wheel: zipfile.ZipFile, name: str) -> None:
    if name not in wheel.namelist():
        raise Failed(f"{path.name} has no {name}. Use a Linux wheel of 2.12 or later.")
    with wheel.open(name) as file:
        machine = int.from_bytes(file.read(20)[18:], "little")  # The ELF header's e_machine.
    if machine != _X86_64:
        raise BadInput(f"{path.name} is not for x86-64. Pass the wheel tagged x86_64.")


def take_library(path: Path, tree: Path, cpu: bool, runtime: Runtime) -> Verdict:
    """Make `tree` the classic layout: lib/ with its chains of links, include/ and licences."""
    path = locate(path)
    with reading(path) as wheel, replacing(tree) as scratch:
        names = wheel.namelist()

        def take(name: str, place: str) -> Path:
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            with wheel.open(name) as source, (scratch / place).open("wb") as out:
                while out.write(source.read(8 * MIB)):
                    if out.tell() % (256 * MIB) == 0:
                        runtime.say(f"{place}: {out.tell() // MIB} MiB")
            return scratch / place

        version = version_of(path, names)
        if cpu and any(re.match(r"\w+_rocm-[^/]*\.dist-info/", name) for name in names):
            raise BadInput(f"{path.name} is built for ROCm. Pass --rocm in place of --cpu.")
        major = version.partition(".")[0]
        todo = []
        for stem, classic in LIBRARIES.items():
            name = f"tensorflow/{stem}.so.{major}"
            _require_library(path, wheel, name)
            link = f"{classic or stem}.so"
            todo.append(take(name, f"lib/{link}.{version}"))
            (scratch / "lib" / link).symlink_to(f"{link}.{major}")
            for alias in {f"{link}.{major}", f"{stem}.so.{major}"}:  # The second is its soname.
                (scratch / "lib" / alias).symlink_to(f"{link}.{version}")
        by_file = {PurePosixPath(name).name: name for name in names if ".so" in name}
        for library in todo:  # Grows by what they need from elsewhere in the wheel.
            library.chmod(0o755)
            for needed in needed_libraries(library):
                if needed in by_file and not (scratch / "lib" / needed).exists():
                    todo.append(take(by_file[needed], f"lib/{needed}"))
        for header, name in headers(wheel).items():
            take(name, f"include/{header}")
        for name in filter(_LICENCE.fullmatch, names):
            take(name, PurePosixPath(name).name)
        linking.finish(scratch)
    return Verdict(notes={"wheel": path.name})


def version_of(path: Path, names: list[str]) -> str:
    for name in names:
        if match := re.match(r"\w+-(\d+\.\d+\.\d+)[^/]*\.dist-info/", name):
            return match[1]
    raise BadInput(f"{path} is not a wheel of TensorFlow: it states no version. Check --wheel.")


def headers(wheel: zipfile.ZipFile) -> dict[str, str]:
    """Return the wheel's member for each of the C API's headers, and for all that they include."""
    members = sorted((n for n in wheel.namelist() if n.startswith("tensorflow/include/")), key=len)
    found: dict[str, str] = {}
    for root in (*DATA["headers"]["required"], *DATA["headers"]["optional"]):
        closure, todo = dict(found), [root]
        for header in todo:
            # XLA's and TSL's headers lie at another depth in each version.
            member = next((name for name in members if name.endswith(f"/{header}")), None)
            if member is None or ".." in header.split("/"):
                if root in DATA["headers"]["required"]:
                    raise Failed(f"the wheel lacks the header {header}. Build with --source.")
                break
            if header not in closure:
                closure[header] = member
                todo += (name.decode() for name in _INCLUDE.findall(wheel.read(member)))
        else:
            found = closure
    return found
