"""Makes a `Port` of a definition, from the same recipes that a port in Python uses."""

from collections.abc import Callable, Iterable
from functools import partial

from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port, Stage, Suite
from rocmports.plan.steps import Image, Step
from rocmports.project import packing, testing
from rocmports.project.building import Project
from rocmports.project.definition import PortDefinition


def port_of(port: PortDefinition) -> Port:
    if port.source or port.url:
        offer = Offer(
            folder=port.source, url=port.url, ref=port.ref or ("HEAD" if port.url else "")
        )
    else:
        offer = Offer(prebuilt="its packages", otherwise="give the port a source")
    return Port(
        id=port.id, offer=lambda release: offer, image=partial(_image, port), suites=_suites(port)
    )


def _image(port: PortDefinition, job: Job) -> Image | None:
    packages = job.release.collect(port.packages)
    if port.build and port.build.pip:
        packages += [] if port.build.python else ["python3-dev", "python3-venv"]
    elif any(suite.pytest is not None for suite in port.suites.values()):
        packages.append("python3-pytest")
    return job.layer(dict.fromkeys(packages), maths=port.maths)


def _suites(port: PortDefinition) -> dict[str, Suite]:
    """Return the suites. With several Python versions, each of the user's comes once for each."""
    versions = (port.build and port.build.python) or ("",)

    def suite(
        steps: Callable[[Project], Iterable[Step]],
        *stages: Stage,
        pythons: Iterable[str] = versions,
        gpu: bool = False,
        emulate: bool = False,
    ) -> Suite:
        return Suite(
            lambda job: [step for each in pythons for step in steps(Project(port, job, each))],
            stages=stages,
            gpu=gpu,
            emulate=emulate,
            origins=("source",) if port.source or port.url else ("prebuilt",),
        )

    suites = {"build": suite(lambda project: project.steps, "build")}
    if port.is_audited:
        suites["audit"] = suite(packing.audit, "build", "test")
    for name, defined in port.suites.items():
        stages: list[Stage] = ["test"] if defined.default else []
        for python in versions:
            suites[f"{name}-py{python}" if len(versions) > 1 else name] = suite(
                partial(testing.steps, defined),
                *stages,
                pythons=[python],
                gpu=defined.gpu,
                emulate=bool(defined.emulate),
            )
    if port.build and port.build.keep_wheels:
        suites["wheel"] = suite(packing.keep_wheels, "test", "bundle")
    if port.bundle:
        suites["bundle"] = suite(lambda project: [packing.pack(project)], "test", "bundle")
    if port.bundle and port.bundle.programs:
        suites["rehearse"] = suite(packing.rehearse, "test", "bundle")
    if packing.quick_suites(port) and "bundle-gpu" not in suites:
        suites["bundle-gpu"] = suite(packing.try_on_gpu, "test", "bundle", gpu=True, emulate=True)
    return suites
