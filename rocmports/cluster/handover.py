"""What a build hands to its suites: its steps' results, and the files that they made.

A suite takes these results for its own and so cannot build again, whatever its machine's paths,
cores and clock. Steps are matched by name, as their keys hold such things. The environment is
not handed over: each machine finds its own image and reads the ROCm version there.
"""

import copy
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from mmap import ACCESS_READ, mmap
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal

import zstandard

from rocmports.cache import claims, sources
from rocmports.cache.stamps import Stamp, Stamps
from rocmports.cluster import planfile
from rocmports.config import hidden_values
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Infra
from rocmports.plan import products
from rocmports.plan.planner import Plan
from rocmports.plan.products import Archive
from rocmports.plan.steps import Clone, Copy, Download, Image, Step, products_of, walk
from rocmports.results import record as records
from rocmports.results.model import Verdict
from rocmports.results.redaction import Redactor
from rocmports.scheduler.runner import Names, StepResult
from rocmports.scheduler.worker import Product
from rocmports.system import files, stored
from rocmports.system.harmless import KEY_LENGTH, is_harmless, named_secrets
from rocmports.system.ownership import scratch_folder

FORMAT = 1
NAME = "build.json"
ARCHIVE = "files.tar.zst"
_STAMPS = ".stamps/*.json"
"""These stay behind. No secret is hidden in their verdicts, and whoever unpacks writes its own."""


@dataclass(frozen=True, kw_only=True)
class Made:
    """One step's result. Its paths start with cache/ or out/."""

    outcome: Literal["passed", "reused", "failed", "infra", "not-run", "blocked"]
    reason: str
    status: int
    seconds: float
    log: str
    fingerprint: str
    verdict: Verdict
    outputs: list[str]
    fetched: str
    """The path of a download, clone or copy."""
    content: str
    """A digest of a copy's files."""


@dataclass(frozen=True, kw_only=True)
class Handover:
    plan: str
    build: str
    out: str
    """The build's --out, which the paths of its archives start with."""
    ended: list[str]
    """The cells that the build has judged, because it ran or blocked all their steps."""
    steps: dict[str, Made]

    @staticmethod
    def of(
        plan_id: str,
        build: str,
        plan: Plan,
        results: dict[str, StepResult],
        ended: list[str],
        settings: Settings,
    ) -> "Handover":
        steps = {}
        for name, step in _named(plan).items():
            paths = _paths(step, settings)
            if paths and (result := results.get(step.key)) and (log := result.log):
                is_copy = isinstance(step, Copy) and result.ok
                made = Made(
                    outcome=result.outcome,
                    reason=result.reason,
                    status=result.status,
                    seconds=result.seconds,
                    log=log.name,
                    fingerprint=result.product.fingerprint,
                    verdict=result.product.verdict,
                    outputs=paths[0],
                    fetched=paths[1],
                    content=result.product.verdict.digest if is_copy else "",
                )
                if _in_place(made, settings):
                    steps[name] = made
        out = str(settings.output)
        return Handover(plan=plan_id, build=build, out=out, ended=ended, steps=steps)

    def save(self, folder: Path, redactor: Redactor) -> None:
        steps = {
            name: replace(
                made,
                reason=redactor.text(made.reason),
                verdict=redactor.verdict(copy.deepcopy(made.verdict)),
            )
            for name, made in self.steps.items()
        }
        document = {"version": FORMAT, **records.plain(replace(self, steps=steps))}
        files.write_json(planfile.builds(folder, self.build) / NAME, document)

    def in_place(self, settings: Settings) -> bool:
        """Tell whether this machine's cache holds the build, and not another that replaced it."""
        return all(_in_place(made, settings) for made in self.steps.values())

    def results(self, plan: Plan, settings: Settings, logs: Path) -> dict[str, StepResult]:
        """Return the build's results as those of this machine's steps, by key."""
        found = {}
        for name, step in _named(plan).items():
            made = self.steps.get(name)
            if made and _paths(step, settings) == (made.outputs, made.fetched):
                archives = [self._here(a, step, settings) for a in made.verdict.archives]
                verdict = replace(made.verdict, archives=archives)
                found[step.key] = StepResult(
                    step=step,
                    outcome=made.outcome,
                    product=Product(made.fingerprint, made.outcome == "reused", verdict),
                    reason=made.reason,
                    status=made.status,
                    seconds=made.seconds,
                    log=logs / made.log,
                )
        return found

    def _here(self, archive: Archive, step: Step, settings: Settings) -> Archive:
        """Return the description of an archive that `step` made, with this machine's paths."""
        if "destination" in archive and step.outputs:
            return products.lying_at(archive, step.outputs[0])
        if "destination" in archive:  # It lies in the output of the step that copied it.
            return products.lying_at(archive, step.needs[0].outputs[0] / products.name_of(archive))
        return moved(archive, self.out, settings.output)

    def pack(self, folder: Path, plan: Plan, settings: Settings) -> None:
        """Archive the files, since CI's artifacts keep neither modes, links nor times."""
        workspaces = (step.workspace for step in _named(plan).values() if step.workspace)
        portable = filter(None, (_portable(path, settings) for path in workspaces))
        entries = sorted({*self._entries(), *map(_entry, portable)})
        _refuse_secrets([_local(entry, settings) for entry in entries], settings)
        archive = planfile.builds(folder, self.build) / ARCHIVE
        create_tarball(archive, _tops(settings), entries, settings.cores)
        files.write_text(*self._marker(settings))

    def unpack(self, folder: Path, settings: Settings) -> None:
        """Bring the build's files into this machine's cache, unless they are there."""
        archive = planfile.builds(folder, self.build) / ARCHIVE
        with scratch_folder(settings.cache, "unpack", self.build) as scratch:
            marker, mark = self._marker(settings)
            here = not archive.exists() or (marker.exists() and marker.read_text() == mark)
            if here and self.in_place(settings):
                return
            if not archive.exists():
                raise Infra(replaced(self.build))
            extract_tarball(archive, scratch)
            stamped = (made for made in self.steps.values() if made.outputs)
            stamps = [(_stamps(made, settings), made) for made in stamped]
            for stamp, _ in stamps:
                stamp.forget()
            workspaces = (str(path.relative_to(scratch)) for path in scratch.glob("cache/*/*"))
            for entry in sorted({*self._entries(), *workspaces}):
                if (scratch / entry).exists():
                    _replace(_local(entry, settings), scratch / entry, settings)
            for stamp, made in stamps:
                if not made.status:
                    stamp.end(Stamp(fingerprint=made.fingerprint))  # With no key, none reuses it.
            files.write_text(marker, mark)

    def _marker(self, settings: Settings) -> tuple[Path, str]:
        """Return a file and text that tell which run of a build was unpacked."""
        mark = files.digest(self.plan, [made.seconds for made in self.steps.values()])
        return settings.cache / "stamps" / self.build, mark

    def _entries(self) -> Iterator[str]:
        for made in self.steps.values():
            yield from map(_entry, filter(None, [*made.outputs, made.fetched]))


def load(folder: Path, build: str, plan_id: str) -> Handover | None:
    if not (path := planfile.builds(folder, build) / NAME).exists():
        return None
    with stored.reading(path, "build's result", FORMAT, f"Run {build} again.") as document:
        steps = stored.typed(document.get("steps"), dict[str, dict[str, object]])
        handover = stored.typed(document | {"steps": {}}, Handover)
        handover.steps.update((name, _made_from(step)) for name, step in steps.items())
        for entry in handover._entries():
            top, *rest = Path(entry).parts
            if top not in ("cache", "out") or not rest or ".." in rest:
                raise ValueError(f"{entry} is not in the cache")
    if handover.plan != plan_id:
        raise BadInput(f"{path} belongs to another plan. Run {build} again.")
    return handover


def replaced(build: str) -> str:
    return (
        f"the cache no longer holds what {build} made: another run replaced it, or the nodes do "
        "not share --cache-dir. Run the build and this job again."
    )


def moved(archive: dict[str, Any], old: str, new: Path) -> dict[str, Any]:
    """Return an archive's description, with its paths below another --out."""
    written = PurePosixPath if old.startswith("/") else PureWindowsPath
    return {
        key: str(new.joinpath(*written(value).relative_to(old).parts))
        if isinstance(value, str | Path) and written(value).is_relative_to(old)
        else value
        for key, value in archive.items()
    }


def _named(plan: Plan) -> dict[str, Step]:
    """Return the steps that are not the environment's, by a name that every machine gives them."""
    roots: Sequence[Step] = [
        *(step for step in plan.steps if isinstance(step, Image)),
        *(cell.job.rocm.check for cell in plan.cells if cell.job),
        *(step for c in plan.cells if c.job for step in c.job.rocm.layer_checks(c.steps)),
    ]
    environment, names = {step.key for step in walk(roots)}, Names()
    return {names(step): step for step in plan.steps if step.key not in environment}


def _tops(settings: Settings) -> dict[str, Path]:
    return {"cache": settings.cache, "out": settings.output}


def _portable(path: Path, settings: Settings) -> str | None:
    below = ((name, top) for name, top in _tops(settings).items() if top in path.parents)
    return next((f"{name}/{path.relative_to(top).as_posix()}" for name, top in below), None)


def _local(portable: str, settings: Settings) -> Path:
    top, _, rest = portable.partition("/")
    return _tops(settings)[top] / rest


def _entry(portable: str) -> str:
    """Return what travels for a path. A cache entry goes whole."""
    return "/".join(portable.split("/")[:3]) if portable.startswith("cache/") else portable


def _paths(step: Step, settings: Settings) -> tuple[list[str], str] | None:
    """Return a step's outputs and what it fetched, or None if one cannot travel."""
    fetched = _portable(step.path, settings) if isinstance(step, Download | Clone | Copy) else ""
    made = () if fetched else products_of(step)
    outputs = list(filter(None, (_portable(path, settings) for path in made)))
    return None if fetched is None or len(outputs) < len(made) else (outputs, fetched)


def _made_from(document: dict[str, object]) -> Made:
    made = stored.typed(document | {"verdict": {}}, Made)
    if not all(made.outputs):
        raise ValueError("an output has no path")
    return replace(made, verdict=records.verdict_from(document.get("verdict"), Verdict))


def _stamps(made: Made, settings: Settings) -> Stamps:
    outputs = tuple(_local(path, settings) for path in made.outputs)
    return Stamps(settings.cache, Step(name="handed over", outputs=outputs))


def _in_place(made: Made, settings: Settings) -> bool:
    if made.status:
        return True
    if made.fetched:
        path = _local(made.fetched, settings)
        return path.exists() and (not made.content or sources.holds(path, made.fingerprint))
    return not made.outputs or _stamps(made, settings).hold(made.fingerprint)


def _replace(path: Path, new: Path, settings: Settings) -> None:
    with claims.sole_use(settings.cache, path), files.replacing(path) as scratch:
        shutil.move(new, scratch)


def _refuse_secrets(entries: Sequence[Path], settings: Settings) -> None:
    """Refuse files that hold a secret of --env, since CI uploads them and they must stay whole.

    The settings file's values are in the checkout anyway, and a short one turns up by chance.
    """
    in_file = hidden_values.in_file()
    secrets = {
        os.fsencode(secret): name
        for name, value in settings.env
        if in_file.get(name) != value and not is_harmless(name, value, settings.harmless_env)
        for secret in named_secrets(name, value)
        if len(secret) >= KEY_LENGTH
    }
    for path in (path for top in entries if secrets for path in (top, *top.rglob("*"))):
        is_packed = not path.is_symlink() and not path.match(_STAMPS)
        if is_packed and path.is_file() and path.stat().st_size:
            with path.open("rb") as opened, mmap(opened.fileno(), 0, access=ACCESS_READ) as data:
                if name := next((secrets[each] for each in secrets if data.find(each) >= 0), ""):
                    raise BadInput(
                        f"{path} holds the value of {name}, and would be uploaded with the build. "
                        "Keep the value out of that file. "
                        f"If it is no secret, pass --harmless-env {name}."
                    )


def create_tarball(
    archive: Path, tops: Mapping[str, Path], entries: Iterable[str], threads: int
) -> None:
    """Pack those of `entries` that exist, with exact times. Each starts with a name in `tops`."""
    with files.replacing(archive) as scratch, tempfile.TemporaryDirectory() as links:
        for name, path in tops.items():
            Path(links, name).symlink_to(path)
        argv = ["tar", "--create", "--sparse", "--format=posix"]
        argv += [f"--exclude=cache/*/{_STAMPS}", "--files-from=/dev/null"]
        argv += [entry for entry in entries if Path(links, entry).exists()]
        compressor = zstandard.ZstdCompressor(threads=threads, write_checksum=True)
        with (
            subprocess.Popen(argv, cwd=links, stdout=subprocess.PIPE) as tar,
            scratch.open("wb") as file,
        ):
            assert tar.stdout
            compressor.copy_stream(tar.stdout, file)
        if tar.returncode:
            raise Infra(f"could not write {archive}. Check the free space, and build again.")


def extract_tarball(archive: Path, folder: Path) -> None:
    problem = Infra(f"could not unpack {archive}. Check the free space, and fetch it again.")
    argv = ["tar", "--extract", "--no-same-owner", "--ignore-zeros"]
    decompressor = zstandard.ZstdDecompressor().decompressobj()
    try:
        with (
            archive.open("rb") as file,
            subprocess.Popen(argv, cwd=folder, stdin=subprocess.PIPE) as tar,
        ):
            assert tar.stdin
            while data := file.read(1 << 14):
                tar.stdin.write(decompressor.decompress(data))
    except (zstandard.ZstdError, BrokenPipeError):
        raise problem from None
    if tar.returncode or not decompressor.eof:
        raise problem
