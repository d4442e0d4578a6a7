"""Runs commands on the host itself."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rocmports.bundle.root import Root
from rocmports.engine.base import Launch
from rocmports.rocm import gpus as gpu_module
from rocmports.rocm.gpus import Gpu


@dataclass(frozen=True)
class HostSession:
    gpus: Sequence[Gpu] = ()

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, *, interactive: bool = False
    ) -> Launch:
        inherited = {k: v for k, v in {**os.environ, **env}.items() if k not in gpu_module.MASKS}
        return Launch(argv, inherited | gpu_module.variables(self.gpus, alone=False), Path(cwd))

    def root(self) -> Root:
        return Root()

    def trouble(self) -> str:
        return ""

    def close(self) -> None:
        pass
