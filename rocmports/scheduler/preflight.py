"""What is checked before anything is built: tools, GPUs, disk, and the servers it needs."""

from collections.abc import Iterator

from rocmports.config.settings import Settings
from rocmports.engines.base import Engine
from rocmports.errors import BadInput, Infra, Unsupported
from rocmports.fetch.network import Network
from rocmports.gpus.detection import Machine
from rocmports.gpus.virtual.emulator.emulation import processor_lack
from rocmports.plan.channels import debian_suites_of
from rocmports.plan.planner import Plan
from rocmports.plan.steps import Command, Download, Layer, Step, walk
from rocmports.system import visual_studio
from rocmports.system.files import free_space
from rocmports.system.operating import native
from rocmports.text import size

GPU_REMEDY = "Run `rocm-ports doctor`, or pass --gpu-policy auto to go on without a GPU."
NOTHING_TO_SANITIZE = (
    "--sanitize works on emulated GPUs, and nothing here would run on one. "
    "Pass --gpu-policy emulated with a GPU suite, or leave it out."
)


def system(plan: Plan, settings: Settings) -> None:
    """Stop the run if its commands are another system's, or if Windows lacks the build tools."""
    commands = [step for step in plan.steps if isinstance(step, Command)]
    if commands and settings.system != native.NAME:
        raise Unsupported(
            f"these commands are for {settings.system.title()}, and this is {native.NAME.title()}. "
            "Add --dry-run to see them, or use matrix.export to send them to such a machine."
        )
    builds = [step for step in commands if step.outputs]
    if builds and native.NAME == "windows":
        uses_cmake = any(step.argv[0] == "cmake" for step in builds)
        if lack := visual_studio.lacking(with_cmake=uses_cmake):
            raise Infra(lack)
        for cell in plan.cells:
            if cell.job and (clash := visual_studio.clash_with(cell.release.version)):
                raise Infra(clash)


def gpus(plan: Plan, settings: Settings, machine: Machine) -> None:
    if settings.gpu_policy != "required":
        return
    for step in plan.steps:
        if isinstance(step, Command) and step.gpus and (lack := machine.lack(step.gfx, step.gpus)):
            raise Infra(f"{step.name} cannot run: {lack}. {GPU_REMEDY}")


def processor(plan: Plan) -> None:
    if any(cell.is_emulated for cell in plan.cells) and (lack := processor_lack()):
        raise Infra(f"{lack}. Use another machine, or rehearse with --gpu-policy virtual.")


def sanitizer(plan: Plan, settings: Settings) -> list[str]:
    """Refuse a --sanitize that would check nothing, or return a warning of it.

    A warning is for cells that --select picks, as a recheck does from a run that did emulate.
    """
    if not (settings.sanitize and Settings.sanitize.name in settings.flags):
        return []
    unsupported = [cell for cell in plan.cells if not cell.job]  # These say why themselves.
    was_asked = settings.gpu_policy == "emulated" and any(cell.gpu for cell in unsupported)
    if was_asked or unsupported == plan.cells or any(cell.is_emulated for cell in plan.cells):
        return []
    if settings.select and settings.gpu_policy in ("auto", "emulated"):
        return [NOTHING_TO_SANITIZE]
    raise BadInput(NOTHING_TO_SANITIZE)


def disk(settings: Settings, engine: Engine | None) -> None:
    for folder in (settings.cache, *filter(None, [engine.store if engine else None])):
        if (free := free_space(folder)) < settings.min_free:
            raise Infra(
                f"{folder} has {size(free)} free, below --min-free {size(settings.min_free)}. "
                "Run `rocm-ports runner.clean`, or lower the limit."
            )


def channels(plan: Plan, settings: Settings, engine: Engine | None) -> None:
    """Stop the run if one of ROCm's own servers is silent. A port's end only that port's cells."""

    def addresses(step: Step) -> Iterator[str]:
        if isinstance(step, Download) and not step.path.exists():
            yield step.url
        elif isinstance(step, Layer) and step.urls and engine and not engine.has(step):
            following = network.following_host_apt(debian_suites_of(step))
            # The host's own mirror of Debian is followed only after it has answered.
            yield from (u for u in step.urls if following.mirrored(u) == network.mirrored(u))

    if settings.offline:
        return
    network = Network(settings, [cell.release for cell in plan.cells if cell.job])
    arrivals = walk(cell.job.rocm.check for cell in plan.cells if cell.job)
    planned = {step.key for step in plan.steps}
    urls = [url for step in arrivals if step.key in planned for url in addresses(step)]
    for problem in network.silent(urls).values():
        raise problem
