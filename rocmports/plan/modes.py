"""The modes in which a run asks for its GPUs, such as gfx90a:xnack+."""

from collections.abc import Iterable

from rocmports.binary import matching
from rocmports.plan.environment import Rocm
from rocmports.rocm.targets import with_modes

XNACK = "HSA_XNACK"


def as_asked(rocm: Rocm, gfx: str) -> tuple[str, ...]:
    """Return a target in the modes that --gfx states, or that HSA_XNACK=1 implies."""
    gpus = with_modes(gfx, rocm.settings.texts.get("gfx", ()))
    is_on = {**rocm.env, **dict(rocm.settings.env)}.get(XNACK) == "1"
    return tuple(map(matching.with_xnack, gpus)) if is_on else gpus


def variables(rocm: Rocm, targets: Iterable[str]) -> dict[str, str]:
    """Return the variable that turns xnack on, if the targets are asked for only in that mode."""
    asked = [gpu for gfx in targets for gpu in as_asked(rocm, gfx)]
    return {XNACK: "1"} if asked and all("xnack+" in gpu for gpu in asked) else {}
