"""The step that finds what a subject needs of ROCm, and its image or the host does not have."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import msgspec

from rocmports.bundle.contents import closure, policy
from rocmports.plan import variables
from rocmports.plan.job import Job
from rocmports.plan.steps import Arg, Call, Runtime, Step
from rocmports.results.model import Verdict
from rocmports.rocm import libraries
from rocmports.rocm.libraries import Library
from rocmports.rocm.releases import Release
from rocmports.run.any_program.needs import Needs, files_in
from rocmports.system.root import Root


def survey(job: Job, own: Needs, folders: Sequence[tuple[Step, Path]]) -> Call:
    """`own` is what the user's own files need. Each of `folders` comes with what makes it."""
    search = job.rocm.env_with(dict(job.settings.env)).get("LD_LIBRARY_PATH", "")
    if job.rocm.on_host and not search:
        search = variables.declared().get("LD_LIBRARY_PATH", "")
    look = partial(_look, own, [folder for _, folder in folders], job.rocm.path, search)
    steps = [step for step, _ in folders]
    return job.call("look for ROCm's libraries", look, needs=steps, pure=not job.rocm.on_host)


def absent_in(verdict: Verdict) -> Needs:
    """Return what a survey did not find."""
    return msgspec.json.decode(verdict.notes["absent"], type=Needs)


def to_install(absent: Needs, release: Release) -> list[str]:
    """Return the names of those libraries that the release has packages of."""
    wanted: list[Library | None] = [
        *map(libraries.by_soname, (*absent.linked, *absent.named)),
        *map(libraries.by_header, absent.headers),
    ]
    known = (each for each in wanted if each and not release.holds(each))
    return sorted({each.name for each in known if release.packages_of(each)})


def _look(own: Needs, folders: Sequence[Path], rocm: Arg, search: Arg, runtime: Runtime) -> Verdict:
    needs, root, prefix = deepcopy(own), runtime.root(), runtime.inside(rocm)
    for folder in folders:
        needs.add(files_in(folder))
    places = [*runtime.inside(search).split(":"), f"{prefix}/lib", *closure.system_folders(root)]
    is_absent = partial(_is_absent, root, [place for place in places if place.startswith("/")])
    absent = Needs(
        linked={name: user for name, user in needs.linked.items() if is_absent(name)},
        # A program may try several versions of a library in turn.
        named={n for n in needs.named if is_absent(n) and is_absent(f"{policy.stem(n)}.so")},
        headers={name for name in needs.headers if _is_absent(root, [f"{prefix}/include"], name)},
        symbols=needs.symbols,
    )
    runtime.say(f"Absent: {', '.join(sorted({*absent.linked, *absent.named})) or 'no library'}")
    return Verdict(notes={"absent": msgspec.json.encode(absent).decode()})


def _is_absent(root: Root, folders: Sequence[str], name: str) -> bool:
    return not any(root.open(f"{folder}/{name}").exists() for folder in folders)
