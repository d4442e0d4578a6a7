"""The modes in which a run asks for its GPUs, such as gfx90a:xnack+."""

from collections.abc import Iterable

from rocmports.binary import matching
from rocmports.errors import BadInput
from rocmports.plan.environment import Rocm
from rocmports.rocm.targets import with_modes

XNACK = "HSA_XNACK"
_RULED_OUT = {"0": "xnack+", "1": "xnack-"}


def as_asked(rocm: Rocm, gfx: str) -> tuple[str, ...]:
    """Return a target in the modes that --gfx states, or that HSA_XNACK=1 implies.

    Raise `BadInput` if the two contradict each other.
    """
    gpus = with_modes(gfx, rocm.settings.texts.get("gfx", ()))
    switch = str({**rocm.env, **dict(rocm.settings.env)}.get(XNACK, ""))
    if switch in _RULED_OUT and all(_RULED_OUT[switch] in gpu for gpu in gpus):
        raise BadInput(f"--gfx {gpus[0]} contradicts {XNACK}={switch}. Leave one out.")
    return tuple(map(matching.with_xnack, gpus)) if switch == "1" else gpus


def of_virtual_gpu(rocm: Rocm, gfx: str) -> str:
    """Return a target as a virtual GPU has it, whose sramecc is always that of its cards."""
    return matching.with_xnack(gfx) if XNACK in variables(rocm, [gfx]) else gfx


def variables(rocm: Rocm, targets: Iterable[str]) -> dict[str, str]:
    """Return the variable that turns xnack on, if the targets are asked for only in that mode."""
    asked = [
        gpu for gfx in filter(matching.can_switch_xnack, targets) for gpu in as_asked(rocm, gfx)
    ]
    return {XNACK: "1"} if asked and all("xnack+" in gpu for gpu in asked) else {}
