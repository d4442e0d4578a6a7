"""The flags that runs take beside the shared ones. Keep its imports light, for task listing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

from rocmports.bundle.flags import OPTIONS as BUNDLE
from rocmports.config import options as o
from rocmports.config.options import Option
from rocmports.config.settings import SHARED, Settings
from rocmports.errors import BadInput
from rocmports.plan.port import Entry, Port, Stage


def _tag(text: str) -> str:
    word = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
    if not re.fullmatch(
        rf"([a-z0-9][\w.-]*:\d+/)?{word}(/{word})*(:\w[\w.-]{{0,127}})?", text, re.A
    ):
        raise BadInput(f"{text!r} is not an image's name, such as tf_ci.rocm or me/tf:nightly.")
    return text


def _percentage(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?(%?)", text)
    if not match:
        raise BadInput(f"{text!r} is not a percentage such as 5%.")
    if 0 < float(match[1]) < 1 and not match[2]:
        raise BadInput(f"{text} is ambiguous. Write {float(match[1]) * 100:g}% or {text}%.")
    return float(match[1]) / 100


THRESHOLD = o.value(
    "threshold", "Report a metric that changes by more than this (default: 5%).", _percentage, 0.05
)
FAIL_ON = o.listed(
    "fail-on",
    "Exit with status 1 on these kinds of change, or on `none`. "
    "The default is regressed,vanished,off-gpu. "
    "The other kinds are slowed, flaky, expected, fixed, faster and added.",
    o.choice(
        *("regressed", "vanished", "off-gpu", "slowed"),
        *("flaky", "expected", "fixed", "faster", "added", "none"),
    ),
)
COMPARISON = (THRESHOLD, FAIL_ON)

VERBOSE = o.switch(
    "verbose", "List cached steps too. With --dry-run, print each step's whole command."
)

MOUNT = o.repeated(
    "mount", "Mount a host path in the container, as HOST[:INSIDE[:ro]]. Repeatable.", str
)
WORKDIR = o.value("workdir", "The folder to start in, inside the container.", str, None)
DEBUG = o.switch("debug", "Add gdb to the image, and allow ptrace.")
DOCKERFILE = o.value(
    "dockerfile",
    "Build the image from this Dockerfile. "
    "With `ARG BASE` and `FROM $BASE`, it extends the port's image.",
    o.existing,
    None,
)
TAG = o.value("image-tag", "Also tag the image with this name.", _tag, None)
STEP = o.flag_only(
    o.value(
        "step",
        "Open where this step of the suite runs. A build step's folder is as the last run left it.",
        str,
        None,
    )
)
SHELL = (STEP, MOUNT, WORKDIR, DEBUG, DOCKERFILE, TAG)

PORT = o.listed("port", "Run only these ports (default: your own, or else all).", str.lower)
STAGE: Option[Stage] = o.value(
    "stage",
    "The stage whose suites run: image, build, test (default) or bundle.",
    o.choice(*get_args(Stage)),
    "test",
)


def _any_of(options: Sequence[Option[Any]]) -> Option[Any]:
    """Return one flag for the ports that share its name. Each port parses it again for itself."""
    first, *others = options
    if not others:
        return first

    def parse(texts: Sequence[str]) -> Any:
        for option in others:
            with suppress(BadInput):
                return option.parse(texts)
        return first.parse(texts)

    shape = "repeated" if any(option.shape == "repeated" for option in others) else first.shape
    return Option(first.name, first.help, parse, first.default, shape)


def run_options(ports: Sequence[Entry | Port]) -> list[Option[Any]]:
    """Return the options of a task that runs cells of `ports`, each name once."""
    alike: dict[str, list[Option[Any]]] = {}
    for option in (option for port in ports for option in port.options):
        alike.setdefault(option.name, []).append(option)
    own = map(_any_of, alike.values())
    by_name: dict[str, Option[Any]] = {}
    for option in (*SHARED, *own, *BUNDLE, *COMPARISON, VERBOSE):
        by_name.setdefault(option.name, option)
    return list(by_name.values())


def shell_options(ports: Sequence[Entry | Port]) -> list[Option[Any]]:
    """Return the options of `shell` and `exec`, which judge no test and pack no bundle."""
    unused = (
        *(Settings.skip, Settings.test, Settings.shard, Settings.baseline, *COMPARISON, *BUNDLE),
        *(Settings.expected_failures, Settings.out, Settings.timeout),
    )
    every: list[Option[Any]] = [*SHELL, *run_options(ports)]
    return [option for option in every if option not in unused]
