"""Caffe2's invoke tasks. `ci` is the one behind ci/caffe2_build.sh and ci/caffe2_test.sh."""

import re
from pathlib import Path

from invoke import Collection

from rocmports.api import BadInput, Entry, RunTask, Settings, options, tasks

from .flags import OPTIONS

_EXAMPLE = "py3.10-clang-rocm7.2-ubuntu24.04"
_PARTS = {
    "python": r"py([0-9.]+)",
    "compiler": r"((?:gcc|clang)[0-9.]*)",
    "rocm": r"rocm([0-9][0-9a-z.+]*)",
    "system": r"((?:ubuntu|debian|centos|rhel)[0-9.]*|trixie|forky)",
}


def build_environment(text: str) -> dict[str, str]:
    """Return the parts of a CI job's name. Those that only label the job are left out."""
    found: dict[str, str] = {}
    for word in text.strip().lower().split("-"):
        if word in ("caffe2", "pytorch", "linux", "build", "test"):
            continue
        matches = {key: re.fullmatch(pattern, word) for key, pattern in _PARTS.items()}
        part = {key: match[1] for key, match in matches.items() if match}
        if not part or part.keys() & found.keys():
            raise BadInput(f"{word!r} has no place in {text!r}. Write it like {_EXAMPLE}.")
        found |= part
    if "rocm" not in found:
        raise BadInput(f"{text!r} names no ROCm release. Write it like {_EXAMPLE}.")
    if found.get("system") in ("debian", "trixie", "forky"):
        found["rocm"] += "-debian"
    if found.get("python") == "3":
        del found["python"]
    return found


ENVIRONMENT = options.positional(
    "build-environment", f"The build environment's name, such as {_EXAMPLE}.", build_environment
)


def _applied(settings: Settings) -> Settings:
    from rocmports.api import first_release  # Listing tasks must not wait for the release table.

    parts = dict(settings[ENVIRONMENT])
    system = parts.pop("system", "")
    for name, text in parts.items():
        if list(settings.texts.get(name) or [text]) != [text]:
            raise BadInput(f"--{name} contradicts the build environment's {text}. Leave one out.")
    settings = settings.but(**parts)
    release = first_release(settings)
    if not release.supplied_by_user and system not in release.base.replace(":", ""):
        raise BadInput(
            f"ROCm {release.name} is built on {release.base}, not {system}. Correct the name, "
            "or give that release another base in rocm-ports.yaml."
        )
    if not (settings.source or settings.ref) and Path("caffe2/CMakeLists.txt").exists():
        return settings.but(source=".")
    return settings


CI_TASK = RunTask(
    name="ci",
    help="Build or test with the Python, compiler and ROCm that BUILD_ENVIRONMENT names.",
    stage=None,
    adjust=_applied,
    options=[ENVIRONMENT],
    examples=["py3.10-clang-rocm7.2-ubuntu24.04", "py3.12-gcc-rocm7.0 --stage build"],
)

ENTRY = Entry("caffe2", f"{__package__}.port", OPTIONS)

ns = Collection(
    ENTRY.id,
    image=tasks.image(ENTRY),
    build=tasks.build(ENTRY),
    test=tasks.test(ENTRY),
    shell=tasks.shell(ENTRY),
    exec=tasks.execute(ENTRY),
    ci=tasks.own(ENTRY, CI_TASK),
)
