"""Chooses the container engine."""

from rocmports.engine.base import Engine
from rocmports.engine.oci import Oci
from rocmports.errors import Infra
from rocmports.plan.settings import Settings

AUTOMATIC = ("docker", "podman")


def choose(settings: Settings) -> Engine:
    names = AUTOMATIC if settings.engine == "auto" else (settings.engine,)
    for name in names:
        if engine := Oci.find(name, settings):
            return engine
    raise Infra(
        f"no container engine answers (tried {' and '.join(names)}). Run `ci/nox.sh --setup` to "
        "install and start Docker, or pass --engine host to use this machine's own ROCm."
    )
