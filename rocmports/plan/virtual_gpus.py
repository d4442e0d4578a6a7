"""Puts a command on virtual or emulated GPUs, and adds the steps that build those."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from rocmports.errors import Unsupported
from rocmports.gpus.virtual import driver
from rocmports.gpus.virtual.driver import OnWrongResults, Rehearsal, VirtualGpus
from rocmports.gpus.virtual.emulator import emulation
from rocmports.gpus.virtual.emulator.emulation import SLOWDOWN, Emulation, why_unsupported
from rocmports.plan import environment, modes
from rocmports.plan.environment import Rocm
from rocmports.plan.steps import DOCKER, Arg, Call, Command, Image, Layer, Runtime, Step, content
from rocmports.rocm import versions
from rocmports.system import files

WAITING_LIMIT = 60.0
"""Seconds for a program that waits on results, and so would never end."""
_KNOWN_RUNTIMES = "5.7", "7.2"
"""The first and the last ROCm under which the virtual GPU has been tried."""
_CHECKER = driver.SOURCES.with_name("checker.c")


def on_virtual_gpus(
    command: Command,
    rocm: Rocm,
    targets: Sequence[str],
    *,
    compiler: Image | None,
    on_wrong_results: OnWrongResults = "ignores",
    optional: bool = False,
    checks_runtime: bool = True,
    reported: bool = True,
) -> Command:
    """Return `command` as a rehearsal on one virtual GPU for each of `targets`.

    The library is built in the image `compiler`, which must share the command's C library.
    The other keywords set the fields of `Rehearsal`.
    """
    if rocm.on_windows:
        raise Unsupported(environment.NO_REHEARSALS)
    gpus, needs = _make(rocm, targets, compiler, _lanes_for_copies(rocm, targets))
    timeout = command.timeout
    if on_wrong_results == "waits":
        timeout = rocm.settings.timeout or min(timeout, WAITING_LIMIT)
    return replace(
        command,
        needs=(*command.needs, *needs),
        env={**modes.variables(rocm, targets[:1]), **command.env},
        virtual_gpus=Rehearsal(
            **vars(replace(gpus, optional=optional)),
            on_wrong_results=on_wrong_results,
            checks_runtime=checks_runtime,
            reported=reported,
        ),
        gpus=0,
        gfx=targets[0],
        probe=None,
        evidence_run=False,
        outputs=(),
        timeout=timeout,
    )


def _lanes_for_copies(rocm: Rocm, targets: Sequence[str]) -> set[int]:
    """Return the sizes of wave for which a rehearsal needs the emulator, which is slow to compile.

    That is only under a runtime whose copies and fills may be new to the virtual GPU.
    """
    first, last = map(versions.order, _KNOWN_RUNTIMES)
    if first <= versions.order(rocm.release.series) <= last or emulation.processor_lack():
        return set()
    return {min(emulation.wave_sizes(gfx)) for gfx in targets if gfx in emulation.TARGETS}


def on_emulated_gpus(
    command: Command, rocm: Rocm, targets: Sequence[str], *, compiler: Image | None
) -> Command:
    """Return `command` on one emulated GPU for each of `targets`.

    The emulator is built in the image `compiler`, which must share the command's C library.
    """
    settings = rocm.settings
    for gfx in targets:
        if reason := why_unsupported(gfx, settings.system):
            raise Unsupported(reason)
    sizes = {lanes for gfx in targets for lanes in emulation.wave_sizes(gfx)}
    gpus, needs = _make(rocm, targets, compiler, sizes)
    emulated = Emulation(
        **vars(replace(gpus, optional=settings.gpu_policy != "emulated")),
        threads=settings.cores,
        sanitize=settings.sanitize,
    )
    return replace(
        command,
        needs=(*command.needs, *needs),
        env={**modes.variables(rocm, targets[:1]), **command.env},
        virtual_gpus=emulated,
        gpus=0,
        gfx=targets[0],
        probe=None,
        evidence_run=False,  # Nothing is measured, so its one run is logged.
        heavy=True,
        timeout=settings.timeout or command.timeout * SLOWDOWN,
    )


def _make(
    rocm: Rocm, targets: Sequence[str], compiler: Image | None, wave_sizes: set[int]
) -> tuple[VirtualGpus, list[Step]]:
    """Return one GPU for each of `targets`, and the steps that make them in `compiler`."""
    builds, made_of = rocm.settings.cache / "builds", _driver_sources()
    place = compiler.tag if compiler else "host"
    folder = builds / f"virtual-gpu-{files.digest(place, made_of)}"
    machine = builds / f"virtual-gpus-{files.digest(targets, made_of)}" / "machine"
    # It includes the library's headers, by which `folder` is named. A folder is locked while it
    # is written, so with one for each size they are built side by side.
    name = files.digest(folder.name, _emulator_sources())
    emulators = {n: builds / f"emulator-{n}-{name}" / "libemulator.so" for n in sorted(wave_sizes)}
    gpus = VirtualGpus(
        targets=tuple(targets),
        library=folder / "libvirtualgpu.so",
        checker=folder / "checker",
        machine=machine,
        emulators=emulators,
        rocm=rocm.path,
    )
    checker: list[Arg] = ["cc", "-O1", _CHECKER, "-o", gpus.checker, "-ldl"]
    return gpus, [
        _compiling("library", driver.compile_arguments(gpus.library), gpus.library, compiler),
        _compiling("checker", checker, gpus.checker, compiler),
        Call(
            name=f"virtual GPU/describe {'+'.join(targets)}",
            function=partial(_write_machine, tuple(targets), machine, gpus.test_kernel.name),
            outputs=(machine,),
            workspace=machine.parent,
            blame="infra",
        ),
        *(
            _compiling(
                f"emulator for wave{n}", emulation.compile_arguments(n, path), path, compiler
            )
            for n, path in emulators.items()
        ),
    ]


def _compiling(name: str, argv: Sequence[Arg], output: Path, image: Image | None) -> Command:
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
def _driver_sources() -> object:
    """Their place counts too, or two installations would rebuild one library under each other."""
    python = (_CHECKER.with_name(name) for name in ("topology.py", "code_object.py"))
    return [str(driver.SOURCES), *map(content, (driver.SOURCES, _CHECKER, *python))]


@cache
def _emulator_sources() -> object:
    return content(emulation.SOURCES)


def _write_machine(targets: Sequence[str], folder: Path, kernel: str, runtime: Runtime) -> None:
    from rocmports.gpus.virtual import code_object, topology

    with files.replacing(folder) as scratch:
        topology.write(scratch, targets)
        (scratch / kernel).write_bytes(code_object.with_empty_kernel(targets[0]))
