"""Where a port's framework comes from. Both ports and their jobs use these."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Origin = Literal["prebuilt", "source"]
"""Whether a suite tests a `prebuilt` package or a `source` build."""


@dataclass(frozen=True, kw_only=True)
class Offer:
    """A port's default source and prebuilt package on one ROCm release."""

    prebuilt: str = ""
    """A description of the prebuilt package, if there is one."""
    url: str = ""
    ref: str = ""
    """The ref of `url` to build by default. Leave it empty if there is no default source."""
    folder: Path | None = None
    """A checkout that is the default source, in place of `url`."""
    otherwise: str = "pass --source or --ref"
    """The remedy to show when there is no source or prebuilt package."""
    gfx: str = ""
    """The prebuilt package's default target.

    It applies if the machine has no GPU and the run has only this port.
    """
    emulate: tuple[str, ...] = ()
    """The suites that get `Suite.emulate` when they test the prebuilt package."""
