"""whisper.cpp's image, build, suites and bundle."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from rocmports.api import (
    OUT,
    Arg,
    Build,
    Call,
    Command,
    Image,
    Job,
    Offer,
    Port,
    Release,
    Step,
    Suite,
    Unsupported,
    bundle,
    cmake_build,
    digest,
    run_ctest,
    versions,
)

from . import ggml, readers
from .flags import CMAKE, MODEL

DATA = msgspec.yaml.decode(Path(__file__).with_name("data.yaml").read_bytes())
PROGRAMS = ("whisper-cli", "whisper-bench", "whisper-server")


def offer(release: Release) -> Offer:
    if not versions.at_least(release.version, DATA["oldest_rocm"]):
        raise Unsupported(f"whisper.cpp needs ROCm {DATA['oldest_rocm']} or later")
    if row := DATA["prebuilt"].get(release.row):
        return Offer(prebuilt=row["about"], url=DATA["url"])
    if release.distribution:  # Debian's rows need no server but Debian's, unless asked.
        lack = f"Debian has no whisper.cpp for this ROCm, so pass --ref {DATA['ref']} or --source"
        return Offer(url=DATA["url"], otherwise=lack)
    return Offer(url=DATA["url"], ref=DATA["ref"], otherwise="leave out --prebuilt")


def image(job: Job) -> Image | None:
    prebuilt = job.origin == "prebuilt"
    return job.layer(DATA["prebuilt"][job.release.row]["packages"] if prebuilt else ())


@dataclass(frozen=True)
class Whisper:
    """whisper.cpp from either origin."""

    steps: tuple[Step, ...]
    bin: Path | str
    audio: Arg
    contents: bundle.Contents

    def program(self, name: str) -> Arg:
        return self.bin / name if isinstance(self.bin, Path) else f"{self.bin}/{name}"


def _predates_whisper_cli(job: Job) -> bool:
    if job.tree:
        examples = job.tree / "examples"
        return (examples / "main/main.cpp").exists() and not (examples / "cli").exists()
    tag = re.fullmatch(r"v([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3})", job.ref)
    return tag is not None and not versions.at_least(tag[1], DATA["oldest"])


def _compiled(job: Job) -> Build:
    if _predates_whisper_cli(job):
        raise Unsupported(
            f"this whisper.cpp has no whisper-cli, which came in v{DATA['oldest']}; use a later one"
        )
    own = DATA["cmake"] | (DATA["cmake_on_windows"] if job.rocm.on_windows else {})
    return cmake_build(
        job,
        options=own | dict(job.settings[CMAKE]),
        outputs=[job.rocm.file_name(f"bin/{PROGRAMS[0]}")],
        hipcc_as_cxx=False,
    )


def build(job: Job) -> Whisper:
    audio = DATA["speech"][job.origin]["audio"]
    if job.origin == "prebuilt":
        contents = bundle.Contents(
            programs=tuple(f"/usr/bin/{name}" for name in PROGRAMS),
            plugins=(DATA["prebuilt"][job.release.row]["backends"],),
        )
        return Whisper((job.rocm.check, *filter(None, [job.image])), "/usr/bin", audio, contents)
    built = _compiled(job)
    folder = built.folder
    contents = bundle.Contents(
        programs=tuple(folder / "bin" / job.rocm.file_name(name) for name in PROGRAMS),
        data=((built.source / "LICENSE", "share/licenses/whisper.cpp/LICENSE"),),
    )
    return Whisper((built.step,), folder / "bin", built.source / audio, contents)


def model(job: Job) -> tuple[Path, tuple[Step, ...]]:
    """Return the model's file, and the steps that make it."""
    named = job.settings[MODEL]
    if isinstance(named, Path):
        return named, ()
    if named:
        download = job.download(named)
        return download.path, (download,)
    url, checksums = DATA["model"]["url"], DATA["model"]["files"]
    parts = {name: job.download(f"{url}/{name}", sha256) for name, sha256 in checksums.items()}
    path = job.settings.cache / "models" / f"whisper-{digest(checksums)}" / "ggml.bin"
    convert = Call(
        name="whisper/convert model",
        function=partial(ggml.convert, {name: part.path for name, part in parts.items()}, path),
        needs=tuple(parts.values()),
        outputs=(path,),
        blame="infra",
    )
    return path, (convert,)


def _transcribe(job: Job, name: str, built: Whisper, *flags: str, gpus: int = 0) -> Command:
    path, steps = model(job)
    passage, limit = DATA["speech"][job.origin]["words"], DATA["max_word_error_rate"]
    return job.command(
        name,
        *(built.program("whisper-cli"), "--model", path, "--file", built.audio, *flags),
        *("--threads", str(min(8, job.jobs())), "--duration", DATA["speech_ms"], "--output-txt"),
        *("--output-file", OUT / readers.TRANSCRIPT),
        needs=[*built.steps, *steps],
        gpus=gpus,
        heavy=not gpus,
        read=partial(readers.transcription, passage, limit, gpus > 0),
    )


def transcribe_cpu(job: Job) -> Iterator[Step]:
    yield _transcribe(job, "transcribe-cpu", build(job), "--no-gpu")


def transcribe(job: Job) -> Iterator[Step]:
    yield _transcribe(job, "transcribe", build(job), gpus=1)


def _bench(job: Job, gpus: int = 0) -> Command:
    built, (path, steps) = build(job), model(job)
    argv = (built.program("whisper-bench"), "--model", path)
    needs = [*built.steps, *steps]
    return job.command(
        "bench", *argv, evidence_run=True, needs=needs, gpus=gpus, read=readers.bench
    )


def ctest(job: Job) -> Iterator[Step]:
    yield run_ctest(job, _compiled(job), arguments=["--label-regex", DATA["ctest_label"]])


def audit(job: Job) -> Iterator[Step]:
    built = build(job)
    yield bundle.audit(job, built.contents, needs=built.steps)


def _pack(job: Job) -> tuple[Step, Step, Whisper]:
    """Return the steps that pack and unpack the archive, and whisper.cpp as it is in there."""
    built = build(job)
    commands = [_transcribe(job, "transcribe", built)]
    if not job.rocm.on_windows:  # Its work depends on no result, and is too much to emulate.
        commands.append(replace(job, gfx=job.family_targets[0]).rehearse(_bench(job)))
    packed = bundle.pack(
        job, built.contents, needs=built.steps, commands=commands, always_finish=True
    )
    unpacked = bundle.unpack(job, packed)
    return packed, unpacked, replace(built, steps=(unpacked,), bin=unpacked.outputs[0] / "bin")


def _bundled(job: Job, gpus: int) -> Iterator[Step]:
    """Pack, then transcribe with that very archive where there is no ROCm."""
    packed, _, moved = _pack(job)
    name = "transcribe with the bundle" if gpus else f"{job.family}/transcribe with the bundle"
    yield packed
    yield bundle.trial(job, packed, _transcribe(job, name, moved, gpus=gpus))


def rehearse(job: Job) -> list[Step]:
    packed, unpacked, moved = _pack(job)
    original, bundled = (_transcribe(job, "transcribe", each) for each in (build(job), moved))
    return bundle.rehearse(job, packed, unpacked, original=original, bundled=bundled)


PORT = Port(
    id="whisper",
    offer=offer,
    image=image,
    suites={
        "build": Suite(lambda job: build(job).steps, stages=("build",)),
        "audit": Suite(audit, stages=("build", "test")),
        "transcribe-cpu": Suite(transcribe_cpu),
        "transcribe": Suite(transcribe, gpu=True, emulate=True),
        "bench": Suite(lambda job: [_bench(job, gpus=1)], gpu=True),
        "ctest": Suite(ctest, origins=("source",)),
        "bundle": Suite(partial(_bundled, gpus=0), stages=("test", "bundle")),
        "rehearse": Suite(rehearse, stages=("test", "bundle")),
        "bundle-gpu": Suite(
            partial(_bundled, gpus=1), stages=("test", "bundle"), gpu=True, emulate=True
        ),
    },
)
