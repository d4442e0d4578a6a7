"""data.yaml, and its rows for one release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from rocmports.api import Call, Command, Job, Release, versions

Runnable = TypeVar("Runnable", Command, Call)


@dataclass(frozen=True)
class WheelRow:
    first: str
    before: str
    about: str
    index: str
    file: str
    sha256: str | None = None
    python: str = ""
    requires: Sequence[str] = ()
    base: str = ""
    layer: str = ""
    gfx: str = ""
    targets: Sequence[str] = ()


DATA = msgspec.yaml.decode(Path(__file__).with_name("data.yaml").read_bytes())
CHECKS = Path(__file__).with_name("checks")


def source_row(release: Release) -> dict[str, str]:
    """Return what is known of AMD's sources for the release. For Debian's, that is nothing."""
    return {} if release.distribution else versions.row_for(release.version, DATA["releases"]) or {}


def wheel_row(release: Release) -> WheelRow | None:
    """Return where AMD's wheel for the release is, if there is one."""
    version = release.version
    for row in (WheelRow(**row) for row in DATA["wheels"]):
        if row.base and (release.channel, release.base) != ("debian", row.base):
            continue
        if versions.at_least(version, row.first) and not versions.at_least(version, row.before):
            # Later wheels need libraries that no distribution has, and nightlies have no wheel.
            unserved = release.distribution or versions.order(version).is_prerelease
            return None if unserved and not row.sha256 else row
    return None


def for_cpu(job: Job) -> bool:
    """Return whether the cell is about a TensorFlow without ROCm."""
    return job.suite.endswith("-cpu")


def without_version_check(job: Job, command: Runnable) -> Runnable:
    """Keep a cell for the CPU from waiting for a ROCm that it does not use."""
    if not for_cpu(job):
        return command
    return replace(command, needs=tuple(n for n in command.needs if n is not job.rocm.check))
