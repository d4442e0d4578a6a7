"""libtensorflow from either origin: its audit and its tarballs."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rocmports.api import (
    Call,
    Failed,
    Job,
    Runtime,
    Step,
    Verdict,
    audit_libraries,
    bundle,
    extract_archive,
    join,
    publish,
    replacing,
    slug,
    write_archive,
)

from . import capi_program, linking, products, wheels
from .bazel import Bazel
from .data import DATA, for_cpu
from .flags import SELF_CONTAINED
from .products import LIB_PACKAGE


@dataclass(frozen=True)
class Library:
    """A folder in the classic layout, and the step that makes it."""

    step: Step

    @property
    def tree(self) -> Path:
        return self.step.outputs[0]


def library(job: Job) -> Library:
    if job.origin == "prebuilt":
        wheel = wheels.find(job)
        folder, needs = wheel.folder(job), wheel.needs
        make = partial(
            wheels.take_library, wheel.path, wheel.state, folder / "library", for_cpu(job)
        )
    elif (bazel := Bazel.of(job)).checkout.pywrap:  # Only the wheel holds the library there.
        folder, needs = bazel.folder, (built := products.wheel(bazel),)
        make = partial(wheels.take_library, built.outputs[0], (), folder / "library", bazel.cpu)
    else:
        folder, needs = bazel.folder, (built := products.library_archives(bazel),)
        make = partial(_merge, built.outputs[0], folder / "library")
    name = f"{job.label}/lay out {_stem(job)}"
    outputs = (folder / "library",)
    return Library(Call(name=name, function=make, needs=needs, outputs=outputs, workspace=folder))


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
        function=partial(audit_libraries, made.tree, targets, patterns),
        needs=(made.step,),
        workspace=made.tree.parent,
    )


def _folder(job: Job) -> Path:
    """Return lib_package/, or a folder in it for each release when one run has several."""
    folder = job.settings.output / "lib_package"
    return folder / slug(job.release.name) if job.one_of_several_releases else folder


def is_self_contained(job: Job) -> bool:
    return job.settings[SELF_CONTAINED] and not for_cpu(job)


def pack(job: Job) -> Step:
    """Return the step that packs the tarball. The classic one stays in the cache."""
    made = library(job)
    if is_self_contained(job):
        return _bundled(job, made)
    path = made.tree.with_name(f"{_stem(job)}.tar.gz")
    return Call(
        name=f"{job.label}/pack {_stem(job)}",
        function=partial(_pack, made.tree, path),
        needs=(made.step,) if for_cpu(job) else (made.step, audit(job, targets=job.targets)),
        outputs=(path,),
        workspace=path.parent,
        heavy=True,
    )


def _bundled(job: Job, made: Library) -> Step:
    folder = made.tree.with_name("licences")
    licences = Call(
        name=f"{job.label}/gather licences",
        function=partial(_licences, made.tree, folder),
        needs=(made.step,),
        outputs=(folder,),
        workspace=folder.parent,
    )
    # AMD's releases must have all of these. What a distribution lacks is noted in the manifest.
    names = tuple(f"lib{name}.so" for name in DATA["loaded_by_name"])
    required, optional = ((), names) if job.release.distribution else (names, ())
    contents = bundle.Contents(
        libraries=(
            made.tree / "lib/libtensorflow.so",
            made.tree / "lib/libtensorflow_framework.so",
            *(join(job.rocm.path, f"/lib/{name}") for name in required),
        ),
        optional=optional,
        data=(
            *((made.tree / name, name) for name in ("include", *linking.PACKAGE_FOLDERS)),
            (folder, "share/licenses/tensorflow"),
        ),
    )
    place = job.settings.output / "lib_package"
    commands = [capi_program.command(job, made.step, "GPU")]
    return bundle.pack(
        job, contents, stem="libtensorflow", folder=place, needs=[licences], commands=commands
    )


def _licences(tree: Path, folder: Path, runtime: Runtime) -> None:
    with replacing(folder) as scratch:
        shutil.copytree(tree, scratch, ignore=shutil.ignore_patterns("include", "lib"))


def _pack(tree: Path, path: Path, runtime: Runtime) -> None:
    write_archive(
        path, {item.name: item for item in tree.iterdir()}, runtime.cores, say=runtime.say
    )


def tarballs(job: Job) -> Iterator[Step]:
    packed, folder = pack(job), _folder(job)
    yield library(job).step
    if not for_cpu(job):
        yield audit(job)
    name = packed.outputs[0].name
    yield packed if is_self_contained(job) else publish(job, packed, name, folder / name)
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
