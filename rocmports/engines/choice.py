"""Chooses the container engine."""

import shutil
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.engines import stores
from rocmports.engines.apptainer import Apptainer
from rocmports.engines.base import Engine
from rocmports.engines.oci import Oci
from rocmports.engines.transfer import OciWithImageStore
from rocmports.errors import BadInput, Infra
from rocmports.system.process import NoAnswer

AUTOMATIC = ("docker", "podman")
"""The engines that build images, best first."""


def choose(settings: Settings) -> Engine:
    """Return the engine that was asked for. `auto` tries Apptainer last, if it has images."""
    has_store = any([stores.parse(settings.push), stores.parse(settings.pull)])
    automatic = list(AUTOMATIC)
    if settings.pull or settings.image:
        automatic.append(Apptainer.name)
    if settings.image and (Path(settings.image).is_file() or Path(settings.image, "bin").exists()):
        automatic = [Apptainer.name]  # No other engine runs a file or a folder.
    names = automatic if settings.engine == "auto" else [settings.engine]
    reasons = []
    for name in names:
        if name != Apptainer.name:
            try:
                return (OciWithImageStore if has_store else Oci).connect(name, settings)
            except NoAnswer as reason:
                first_sentence = str(reason).removeprefix("Error: ").partition(". ")[0]
                reasons.append(f"{name}: {first_sentence}")
        elif shutil.which(name):
            if settings.push:
                raise BadInput("Apptainer builds no images. Use --push with Docker or Podman.")
            return Apptainer(settings)
        else:
            reasons.append(f"{name}: it is not installed")
    if names == [Apptainer.name]:
        raise Infra("apptainer is not on PATH. Load your site's module for it, or install it.")
    raise Infra(
        f"no container engine answers ({'; '.join(reasons)}). Repair one, run `ci/nox.sh --setup` "
        "to install and start Docker, or pass --engine host to use this machine's own ROCm."
    )
