"""The kinds of GPU that a run can use."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from rocmports.config.settings import Settings
from rocmports.gpus.detection import Gpu, Machine
from rocmports.gpus.grant import Grant
from rocmports.gpus.hardware import Hardware
from rocmports.gpus.virtual.emulator.emulation import Emulated
from rocmports.gpus.virtual.kind import Virtual


class GpuKind(Protocol):
    def machine(self, settings: Settings) -> Machine:
        """Return the GPUs of this kind that the settings let a run use."""

    def grant(self, gpus: Sequence[Gpu], *, contained: bool) -> Grant:
        """Return what a command needs to use `gpus`, in a container or on the host."""


KINDS: Mapping[str, GpuKind] = {
    "hardware": Hardware(),
    "emulated": Emulated(),
    "virtual": Virtual(),
}


def machine(settings: Settings) -> Machine:
    return KINDS.get(settings.gpu_policy, KINDS["hardware"]).machine(settings)


def grant(gpus: Sequence[Gpu], *, contained: bool) -> Grant:
    return KINDS[gpus[0].kind].grant(gpus, contained=contained) if gpus else Grant()
