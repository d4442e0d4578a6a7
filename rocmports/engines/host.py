"""Runs commands on the host itself."""

import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rocmports.engines.base import Launch
from rocmports.gpus.kinds import Grant
from rocmports.plan import variables
from rocmports.system.operating import native, process_tree
from rocmports.system.root import Root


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
