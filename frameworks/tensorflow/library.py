"""libtensorflow from either origin: its audit, its tarballs, and the suites that try them."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.api import (
    Call,
    Command,
    Failed,
    Job,
    Runtime,
    Step,
    Unsupported,
    Verdict,
    audit_libraries,
    bundle,
    digest,
    extract_archive,
    join,
    publish,
    replacing,
    slug,
    write_archive,
)

from . import linking, programs, wheels
from .bazel import LIB_PACKAGE, Bazel
from .data import DATA, for_cpu, wheel_row
from .flags import SELF_CONTAINED


def library(job: Job) -> Step:
    """Return the step whose output is a folder with the library, in the classic layout."""
    if job.origin == "prebuilt":
        wheel, needs = wheels.find(job)
        # What is made of a wheel serves every release and target.
        folder = job.settings.cache / "builds" / f"tf-wheel-{digest(wheel, for_cpu(job))}"
        make = partial(wheels.take_library, wheel, folder / "library", for_cpu(job))
    elif (bazel := Bazel.of(job)).checkout.pywrap:  # Only the wheel holds the library there.
        folder, needs = bazel.folder, [built := bazel.wheel()]
        make = partial(wheels.take_library, built.outputs[0], folder / "library", bazel.cpu)
    else:
        folder, needs = bazel.folder, [built := bazel.library_archives()]
        make = partial(_merge, built.outputs[0], folder / "library")
    name = f"{job.label}/lay out {_stem(job)}"
    outputs = (folder / "library",)
    return Call(name=name, function=make, needs=tuple(needs), outputs=outputs, workspace=folder)


def _merge(built: Path, tree: Path, runtime: Runtime) -> Verdict:
    with replacing(tree) as scratch:
        for part in sorted(built.glob("*.tar*")):
            extract_archive(part, scratch, say=runtime.say)
        for name in ("lib/libtensorflow.so", "include/tensorflow/c/c_api.h"):
            if not (scratch / name).exists():
                raise Failed(f"what {LIB_PACKAGE} built holds no {name}. Check its BUILD file.")
        linking.finish(scratch)
    return Verdict()


def _stem(job: Job, part: str = "") -> str:
    return f"libtensorflow{part}-{'cpu' if for_cpu(job) else 'rocm'}-linux-x86_64"


def audit(job: Job, *, kernels: bool = False, targets: tuple[str, ...] = ()) -> Step:
    """Check that the library has code for this cell's GPU, or for any of `targets`."""
    made, targets = library(job), targets or (job.gfx,)
    patterns = tuple(DATA["conv_kernels"]) if kernels else ()
    name = "audit kernels" if kernels else "audit"
    return Call(
        name=f"{job.label}/{'+'.join(targets)}/{name}",
        function=partial(audit_libraries, made.outputs[0], targets, patterns),
        needs=(made,),
    )


def target_checks(job: Job, *, kernels: bool = False) -> list[Step]:
    """Check that the library has code for this cell's GPU, and then that it would use the card."""
    audited = audit(job, kernels=kernels)
    return [audited, *wheels.card_check(job, [audited])]


def _is_self_contained(job: Job) -> bool:
    return job.settings[SELF_CONTAINED] and not for_cpu(job)


def pack(job: Job) -> Step:
    """Return the step that packs the tarball. The classic one stays in the cache."""
    made = library(job)
    if _is_self_contained(job):
        return _bundled(job, made)
    tree = made.outputs[0]
    path = tree.with_name(f"{_stem(job)}.tar.gz")
    return Call(
        name=f"{job.label}/pack {_stem(job)}",
        function=partial(_pack, tree, path),
        needs=(made,) if for_cpu(job) else (made, audit(job, targets=job.targets)),
        outputs=(path,),
        heavy=True,
    )


def _bundled(job: Job, made: Step) -> Step:
    if job.origin == "prebuilt" and (row := wheel_row(job.release)) and row.layer:
        raise Unsupported(
            "this release's MIOpen runs the system's clang, which no tarball holds; "
            "leave out --self-contained, or use one of AMD's releases"
        )
    tree = made.outputs[0]
    folder = tree.with_name("licences")
    licences = Call(
        name=f"{job.label}/gather licences",
        function=partial(_licences, tree, folder),
        needs=(made,),
        outputs=(folder,),
    )
    # AMD's releases must have all of these. What a distribution lacks is noted in the manifest.
    names = tuple(f"lib{name}.so" for name in DATA["loaded_by_name"])
    required, optional = ((), names) if job.release.distribution else (names, ())
    contents = bundle.Contents(
        libraries=(
            tree / "lib/libtensorflow.so",
            tree / "lib/libtensorflow_framework.so",
            *(join(job.rocm.path, f"/lib/{name}") for name in required),
        ),
        optional=optional,
        data=(
            *((tree / name, name) for name in ("include", *linking.PACKAGE_FOLDERS)),
            (folder, "share/licenses/tensorflow"),
        ),
    )
    place = job.settings.output / "lib_package"
    run = programs.capi(job, made, "GPU")
    return bundle.pack(
        job,
        contents,
        stem="libtensorflow",
        folder=place,
        needs=[licences],
        commands=[(run, "exits")],
    )


def _licences(tree: Path, folder: Path, runtime: Runtime) -> None:
    with replacing(folder) as scratch:
        shutil.copytree(tree, scratch, ignore=shutil.ignore_patterns("include", "lib"))


def _pack(tree: Path, path: Path, runtime: Runtime) -> None:
    write_archive(
        path, {item.name: item for item in tree.iterdir()}, runtime.cores, say=runtime.say
    )


def tarballs(job: Job) -> Iterator[Step]:
    packed, folder = pack(job), job.settings.output / "lib_package"
    if job.one_of_several_releases:
        folder /= slug(job.release.name)
    yield library(job)
    if not for_cpu(job):
        yield from target_checks(job)
    name = packed.outputs[0].name
    yield packed if _is_self_contained(job) else publish(job, packed, name, folder / name)
    if job.origin == "source":
        bazel = Bazel.of(job)
        names = {"libtensorflow_proto": "libtensorflow_proto.zip"}
        if bazel.checkout.has("tensorflow/java") and not bazel.checkout.pywrap:
            names["libtensorflow_jni"] = f"{_stem(job, '_jni')}.tar.gz"
        labels = {rule: f"{LIB_PACKAGE}:{rule}" for rule in names}
        rules = [r for r in names if bazel.checkout.declares(labels[r], unless_cloned=False)]
        for rule in rules:
            built = bazel.build("extras", [labels[rule] for rule in rules])
            pattern = f"{built.outputs[0].name}/{rule}.{names[rule].partition('.')[2]}"
            yield publish(job, built, pattern, folder / names[rule])


def _with_bundled_libraries(run: Command, unpacked: Step) -> Command:
    return replace(run, env={**run.env, "LD_LIBRARY_PATH": unpacked.outputs[0] / "lib"})


def capi(job: Job, gpus: int) -> Iterator[Step]:
    """Unpack the tarball, and run a C program with it."""
    if gpus:
        wheels.need_miopen(job)
    checks = target_checks(job) if gpus else []
    packed = pack(job)
    unpacked = bundle.unpack(job, packed)
    run = programs.capi(job, unpacked, "GPU" if gpus else "CPU", gpus)
    if _is_self_contained(job):
        run = bundle.trial(job, packed, _with_bundled_libraries(run, unpacked))
    yield from checks
    yield replace(run, needs=(*run.needs, *checks))


def rehearse(job: Job) -> list[Step]:
    """Require the self-contained tarball to launch what the library does beside a whole ROCm."""
    if not _is_self_contained(job):
        raise Unsupported("only a self-contained tarball is rehearsed; pass --self-contained")
    wheels.need_miopen(job)
    packed = pack(job)
    unpacked = bundle.unpack(job, packed)
    return bundle.rehearse(
        job,
        packed,
        unpacked,
        original=programs.capi(job, library(job), "GPU"),
        bundled=_with_bundled_libraries(programs.capi(job, unpacked, "GPU"), unpacked),
        on_wrong_results="exits",
        by_default="libtensorflow" in job.settings.suite,
    )
