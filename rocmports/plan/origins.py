"""Where a port's framework comes from. Both ports and their jobs use these."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Origin = Literal["prebuilt", "source"]
"""Where a framework comes from: its vendor's or distribution's build, or our own."""


@dataclass(frozen=True, kw_only=True)
class Offer:
    """The origins that a port has on one release when the user names none."""

    prebuilt: str = ""
    """What the prebuilt origin is, if there is one."""
    url: str = ""
    ref: str = ""
    """The default ref of `url`, if a source build is a default here."""
    folder: Path | None = None
    """A checkout that is the default source, in place of `url`."""
    otherwise: str = "pass --source or --ref"
    """Why a missing origin is missing, and the remedy."""
    gfx: str = ""
    """The prebuilt origin's target on a machine with no GPU, in a run of this port alone."""
    emulate: tuple[str, ...] = ()
    """The suites that, from the prebuilt origin, count as having `Suite.emulate`."""
