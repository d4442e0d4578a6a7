"""The steps that make a command's virtual GPUs, for a rehearsal or for the emulator."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.gpus.virtual import library
from rocmports.gpus.virtual.kind import VirtualGpus
from rocmports.plan.steps import DOCKER, Arg, Call, Command, Image, Layer, Runtime, Step, content
from rocmports.system import files

_CHECKER = library.SOURCES.with_name("checker.c")


def make(
    settings: Settings, targets: Sequence[str], compiler: Image | None
) -> tuple[VirtualGpus, list[Step]]:
    """Return one GPU for each of `targets`, and the steps that make them in `compiler`."""
    builds, made_of = settings.cache / "builds", _sources()
    place = compiler.tag if compiler else "host"
    folder = builds / f"virtual-gpu-{files.digest(place, made_of)}"
    machine = builds / f"virtual-gpus-{files.digest(targets, made_of)}" / "machine"
    gpus = VirtualGpus(
        targets=tuple(targets),
        library=folder / "libvirtualgpu.so",
        checker=folder / "checker",
        machine=machine,
    )
    checker: list[Arg] = ["cc", "-O1", _CHECKER, "-o", gpus.checker, "-ldl"]
    return gpus, [
        compiling("library", library.compile_arguments(gpus.library), gpus.library, compiler),
        compiling("checker", checker, gpus.checker, compiler),
        Call(
            name=f"virtual GPU/describe {'+'.join(targets)}",
            function=partial(_write_machine, tuple(targets), machine, gpus.test_kernel.name),
            outputs=(machine,),
            workspace=machine.parent,
            blame="infra",
        ),
    ]


def compiling(name: str, argv: Sequence[Arg], output: Path, image: Image | None) -> Command:
    return Command(
        name=f"virtual GPU/compile the {name}",
        argv=argv,
        image=image,
        outputs=(output,),
        workspace=output.parent,
        blame="infra",
    )


def with_compiler(base: Image) -> Layer:
    """Return the base image with a C compiler, which spares a bundle the download of ROCm."""
    return Layer(
        name="virtual GPU/compiler's image",
        repository="c-compiler",
        dockerfile=DOCKER / "packages.Dockerfile",
        parent=base,
        args={"PACKAGES": "gcc libc6-dev"},
    )


@cache
def _sources() -> object:
    return content(library.SOURCES.parent)


def _write_machine(targets: Sequence[str], folder: Path, kernel: str, runtime: Runtime) -> None:
    from rocmports.gpus.virtual import code_object, topology

    with files.replacing(folder) as scratch:
        topology.write(scratch, targets)
        (scratch / kernel).write_bytes(code_object.with_empty_kernel(targets[0]))
