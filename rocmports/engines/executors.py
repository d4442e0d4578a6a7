"""Chooses the container engine, and gives each step a container of its own, or else the host."""

import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.engines import stores
from rocmports.engines.apptainer import Apptainer
from rocmports.engines.base import Access, Engine, Executor, Launch, Layout
from rocmports.engines.oci import Oci
from rocmports.engines.transfer import OciWithImageStore
from rocmports.errors import BadInput, Infra
from rocmports.gpus.kinds import Grant
from rocmports.plan import variables
from rocmports.plan.steps import Image
from rocmports.system.activity import Activity
from rocmports.system.operating import native, process_tree
from rocmports.system.process import NoAnswer
from rocmports.system.root import Root

AUTOMATIC = ("docker", "podman")
"""The engines that build images, best first."""


@dataclass(frozen=True)
class HostExecutor:
    grant: Grant

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, *, interactive: bool = False
    ) -> Launch:
        if interactive:  # It is the user's own command, and nothing of it is reused.
            inherited = dict(os.environ)
        else:
            inherited = {**variables.of_the_host(), process_tree.MARK: uuid.uuid4().hex}
        given = native.variables({**inherited, **env})
        return Launch(argv, self.grant.applied_to(given), Path(cwd))

    def root(self) -> Root:
        return Root()

    def trouble(self) -> str:
        return ""

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class Executors:
    engine: Engine | None
    layout: Layout

    def open(
        self, image: Image | None, access: Access, activity: Activity
    ) -> AbstractContextManager[Executor]:
        """Start a container that has the cache and the run folder read-only, below its mounts."""
        if image is None:
            return closing(HostExecutor(access.grant))
        assert self.engine
        by_place = {mount.inside: mount for mount in (*self.layout.fixed, *access.mounts)}
        every = [by_place[place] for place in sorted(by_place)]
        return closing(self.engine.start(image, replace(access, mounts=every), activity))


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
