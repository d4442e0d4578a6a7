"""The workflow that `init --ci` writes."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from rocmports.config import file
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Unsupported
from rocmports.gpus.virtual.emulator import emulation
from rocmports.plan import channels
from rocmports.project import definition
from rocmports.rocm import releases, targets
from rocmports.rocm.releases import Release
from rocmports.system import git
from rocmports.text import slug

_TEMPLATE = Path(__file__).with_name("github.yml")
_USUAL_TARGETS = ("gfx1100", "gfx942", "gfx90a")


def path_for(settings_file: Path) -> Path:
    """Return where GitHub finds the workflow of these settings, from the current folder."""
    path = file.top() / f".github/workflows/{_name(settings_file)}.yml"
    return Path(os.path.relpath(path, file.here()))


def text_for(settings_file: Path, settings: Settings) -> str:
    if "${{" in (folder := _folder(settings_file)):
        raise BadInput(f"GitHub would take {folder} for an expression. Rename the folder.")
    return _TEMPLATE.read_text("utf-8") % {
        "name": _quoted("ROCm" if folder == "." else f"ROCm ({folder})"),
        "key": _name(settings_file),
        "folder": _quoted(folder),
        "branches": _listed(_main_branches(file.top())),
        "tool": _quoted(own_requirement()),
        "releases": _listed(_releases(settings)),
        "targets": _listed(_one_of_each_wave_size(settings)),
    }


def notes(settings: Settings) -> Iterator[str]:
    """Say what the workflow covers, and what it lacks. The settings file is written by now."""
    names, chosen = ", ".join(_releases(settings)), " and ".join(_one_of_each_wave_size(settings))
    yield f"The workflow tests on ROCm {names}, for {chosen}."
    ports = file.read().get("ports")
    if ports and not any(map(_may_be_emulated, ports)):
        yield "No suite can run on an emulated GPU yet, so it checks no kernel's results."
    if not own_requirement():
        yield "In the workflow, fill in ROCM_PORTS with the git+URL@COMMIT of rocm-ports, for pip."


def _may_be_emulated(port: object) -> bool:
    if not isinstance(port, dict):  # It is written in Python.
        return True
    suites = definition.read(port, "ports").suites.values()
    return any(suite.gpu and suite.emulate is not False for suite in suites)


def _releases(settings: Settings) -> Sequence[str]:
    return settings.rocm or (releases.DEFAULT,)


def _folder(settings_file: Path) -> str:
    return settings_file.parent.resolve().relative_to(file.top()).as_posix()


def _name(settings_file: Path) -> str:
    folder = _folder(settings_file)
    return "rocm" if folder == "." else f"rocm-{slug(folder)}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_quoted, texts))}]"


def _main_branches(top: Path) -> list[str]:
    named = git.ask_git(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    if not named and not git.ask_git(top, "branch", "--list", "main", "master"):
        named = git.ask_git(top, "branch", "--show-current")
    return [named.removeprefix("origin/")] if named else ["main", "master"]


def _one_of_each_wave_size(settings: Settings) -> list[str]:
    """Return two targets that all the releases serve. Those of the settings come first."""
    rows, moving = releases.table(settings.sections), ("latest", "nightly")
    chosen = [releases.lookup(name, rows) for name in _releases(settings) if name not in moving]
    named = (word for word in settings.gfx if word != targets.NATIVE)
    own = (gfx for word in named for gfx in targets.members(word) if gfx in emulation.TARGETS)
    served = [gfx for gfx in (*own, *_USUAL_TARGETS) if all(_serves(r, gfx) for r in chosen)]
    first_of_size = {min(emulation.wave_sizes(gfx)): gfx for gfx in reversed(served)}
    return [first_of_size[size] for size in sorted(first_of_size)]


def _serves(release: Release, gfx: str) -> bool:
    try:
        channels.check_target(release, gfx, "linux")
    except Unsupported:
        return False
    return not release.targets or gfx in release.targets


def own_requirement() -> str:
    """Return what pip needs to install this very version elsewhere, or nothing if it is unknown."""
    origin = json.loads(metadata.distribution("rocm-ports").read_text("direct_url.json") or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if "dir_info" in origin:
        url = url2pathname(urlsplit(url).path)
        if git.ask_git(Path(url), "branch", "--remotes", "--contains", "HEAD"):
            commit = git.provenance(Path(url)).commit
    # A hosted runner has no key for ssh.
    address = re.sub(r"^ssh://([^/:]+)(:[0-9]+)?", r"https://\1", git.public_url(url))
    return f"git+{address}@{commit}" if address and commit else ""
