"""Which GPUs a run gets, real, virtual or emulated, and what a command needs to use them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.gpus import detection, hip_info
from rocmports.gpus.detection import MASK, MASKS, Gpu, Machine, default_gfx, installed, visible
from rocmports.gpus.virtual.driver import gpus_of
from rocmports.gpus.virtual.emulator import emulation
from rocmports.rocm.targets import TARGETS
from rocmports.system.operating import native

_WSL_LIBRARIES = ("/usr/lib/wsl/lib/libdxcore.so", "/opt/rocm/lib/librocdxg.so")


@dataclass(frozen=True, kw_only=True)
class Grant:
    """All that an engine knows of a command's GPUs. The default one hides every GPU."""

    devices: Mapping[Path, str] = field(default_factory=dict)
    """The host's device files, each with its path inside a container."""
    mounts: Mapping[Path, str] = field(default_factory=dict)
    """Other files of the host's, each with the path at which a container reads it."""
    groups: tuple[int, ...] = ()
    """The groups that may open the devices. They are numbers, since names differ in images."""
    variables: Mapping[str, str] = field(default_factory=lambda: {MASK: "-1"})
    places_memory: bool = False
    """Whether it must be able to choose its memory's NUMA node, as programs do beside a GPU."""

    def applied_to(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with this grant's variables, and with no other mask that hides GPUs."""
        return {name: text for name, text in env.items() if name not in MASKS} | {**self.variables}


class _VirtualMachine(Machine):
    def lack(self, gfx: str, count: int) -> str:
        return "this step wants a real GPU; create it with job.command if it can do without one"


def machine(settings: Settings) -> Machine:
    """Return the GPUs that the settings let a run use.

    There is one virtual GPU of each target, and the default target is still the real card's.
    """
    if settings.gpu_policy not in ("virtual", "emulated"):
        return _hardware(settings)
    targets = emulation.TARGETS if settings.gpu_policy == "emulated" else TARGETS
    gpus = [gpu for gpu in gpus_of(list(TARGETS)) if gpu.gfx in targets]
    return _VirtualMachine(gpus, default_gfx(installed()))


def _hardware(settings: Settings) -> Machine:
    found = visible(settings)
    gfx = default_gfx(found)
    if settings.gpu_policy == "off":
        return Machine((), gfx, "--gpu-policy off hides the GPUs")
    provisional = _awaits_hip_info(settings)
    if not found:
        return Machine((), None, _why_none(settings), provisional)
    if missing := [path for gpu in found for path in gpu.devices if not path.exists()]:
        return Machine((), gfx, f"{missing[0]} is missing; load amdgpu, or pass the device in")
    usable = [gpu for gpu in found if not gpu.crosses_generations]
    return Machine(usable, gfx, detection.wrong_override(found), provisional)


def grant(gpus: Sequence[Gpu], *, contained: bool) -> Grant:
    """Return what a command needs to use `gpus`, in a container or on the host."""
    if not gpus:
        return Grant()
    if gpus[0].virtual:  # The preloaded library shows just these, with no device and no mask.
        return Grant(variables={}, places_memory=True)
    # A container holds no other GPUs, so there the numbers start at 0.
    numbers = range(len(gpus)) if contained else [gpu.index for gpu in gpus]
    variables = {MASK: ",".join(map(str, numbers))}
    mounts = {}
    if gpus[0].override:
        variables[detection.OVERRIDE] = gpus[0].override
    if gpus[0].wsl:
        variables["HSA_ENABLE_DXG_DETECTION"] = "1"
        found = (path for path in map(Path, _WSL_LIBRARIES) if path.exists())
        mounts = {path.resolve(): f"/usr/lib/{path.name}" for path in found}
    devices = {path: _inside(path) for gpu in gpus for path in gpu.devices}
    groups = tuple(sorted({path.stat().st_gid for path in devices}))
    return Grant(
        devices=devices, mounts=mounts, groups=groups, variables=variables, places_memory=True
    )


def _awaits_hip_info(settings: Settings) -> bool:
    return native.NAME == "windows" and hip_info.has_driver() and not hip_info.find(settings)


def _why_none(settings: Settings) -> str:
    if installed(settings):
        return "a mask hides every GPU"
    if native.NAME != "windows" or not hip_info.has_driver():
        return Machine.obstacle
    if program := hip_info.find(settings):
        return f"{program} lists no GPU; check that the driver suits that ROCm"
    return "no ROCm with hipInfo is here to list the GPUs; name yours with --gfx"


def _inside(device: Path) -> str:
    return f"/dev/dri/{device.name}" if device.name.startswith("render") else f"/dev/{device.name}"
