"""Configures a CMake project, and learns its options, targets and tests from CMake and CTest."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from rocmports.config.settings import Settings
from rocmports.errors import Error, Unsupported
from rocmports.plan import planner
from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port, Suite
from rocmports.plan.steps import Arg, join
from rocmports.recipes.builds import BUILD, Build, command_build
from rocmports.recipes.cmake import rocm_options
from rocmports.run import unrecorded
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.text import printable, read_log, read_text

Json = dict[str, Any]
"""An object as CMake's File API or CTest documents it."""
_FOLDER = "rocm-ports-init"
"""The build folder, inside the copy of the source."""
_QUERIES = ("codemodel-v2", "cache-v2", "cmakeFiles-v1")
_TURNS_ON = re.compile(r"(?:\w+_)?(?:HIP|ROCM|TESTS?|TESTING)", re.A)
_TURNS_OFF = re.compile(r"(?:^|_)(?:NO|DISABLE|SKIP|WITHOUT|CUDA|NVIDIA)_")
_VENDORED = re.compile(r"(?i)(?:^|/)(?:(?:third|3rd)[-_]?party|extern(?:als?)?|vendor|_?deps)/")


@dataclass(frozen=True)
class Target:
    name: str
    """The name of its file, without `.exe`."""
    path: str
    """Its file's, from the build folder and without `.exe`."""
    folder: str
    """Where it is defined, from the project's top."""
    is_program: bool
    installed: bool
    sources: list[Path]
    dependencies: list[str]
    """Their keys in `CMakeProject.targets`."""
    tests: dict[str, list[str]]
    """The arguments of each test that runs it and names no file of the source or the build."""


@dataclass(frozen=True)
class CMakeProject:
    name: str
    switches: list[str]
    """The project's own options that are off, and that turn on HIP or the tests."""
    targets: dict[str, Target]
    """The project's own programs and libraries that a plain build makes."""
    tested: set[str] | None
    """The program of each test, as in `Target.path`. None if only a build can tell the tests."""


def configure(
    top: Path, switches: Sequence[str], settings: Settings, observer: Observer
) -> CMakeProject:
    """Configure a copy of the project where it would be built, with `switches` turned on."""
    suite = Suite(lambda job: [_configuring(job, switches).step], origins=("source",))
    port = Port(id="init", offer=lambda release: Offer(folder=top), suites={"configure": suite})
    request = Selection(ports=[port], settings=settings.but(gpu_policy="off")).request()
    plan = planner.plan(request)
    if not (job := plan.cells[0].job):
        raise Unsupported(plan.cells[0].unsupported)
    with unrecorded.scratch_runner(request, plan, observer) as runner:
        try:
            unrecorded.complete(runner, plan.steps)
        except Error as error:
            logs = (read_log(r.log) for r in runner.results.values() if r.status and r.log)
            first = re.findall(r"(?m)^CMake Error.*(?:\n+ .*)*", "".join(logs))[:1]
            raise Error(printable("\n".join([str(error), *first]))) from None
        return _read(top, _configuring(job, switches).folder)


def _configuring(job: Job, switches: Sequence[str]) -> Build:
    options = {"CMAKE_CXX_COMPILER": job.rocm.hipcc, **rocm_options(job)}
    options |= dict.fromkeys(switches, "ON")
    definitions = [join(f"-D{name}=", value) for name, value in options.items()]
    folder = BUILD / _FOLDER
    queries = folder / ".cmake/api/v1/query"
    commands: list[list[Arg]] = [
        ["cmake", "-E", "make_directory", queries],
        ["cmake", "-E", "touch", *(queries / name for name in _QUERIES)],
        ["cmake", "-S", BUILD, "-B", folder, "-G", "Ninja", *definitions],
        ["cmake", join("-DFOLDER=", folder), "-P", Path(__file__).with_name("list_tests.cmake")],
    ]
    build = command_build(job, commands, name="system")
    checks = [("cmake", "--version"), ("ninja", "--version")]
    return replace(build, step=replace(build.step, tool_checks=checks))


def _read(top: Path, copy: Path) -> CMakeProject:
    """Read the answers of CMake's File API, and the files of list_tests.cmake."""
    replies = copy / _FOLDER / ".cmake/api/v1/reply"
    index = _json(max(replies.glob("index-*.json")))["reply"]
    model, cache, lists = (_json(replies / index[name]["jsonFile"]) for name in _QUERIES)
    # CTest prints no list if it has to run a program to find the tests.
    listed = read_text(copy / _FOLDER / "tests.json")
    tests = json.loads(listed)["tests"] if listed.startswith("{") else None
    graph = read_text(copy / _FOLDER / "all.dot")
    targets = {}
    for entry in model["configurations"][0]["targets"]:
        target = _json(replies / entry["jsonFile"])
        is_built = "artifacts" in target and f'{target["artifacts"][0]["path"]}"' in graph
        if is_built and not _VENDORED.search(target["paths"]["source"] + "/"):
            targets[entry["id"]] = _target(target, top, model["paths"], tests or [])
    values = {entry["name"]: entry["value"] for entry in cache["entries"]}
    return CMakeProject(
        name=values["CMAKE_PROJECT_NAME"],
        switches=_switches(cache["entries"], lists["inputs"], copy),
        targets=targets,
        tested=None if tests is None else {_program(test, model["paths"]) for test in tests},
    )


def _program(test: Json, folders: Json) -> str:
    program: str = test.get("command", [""])[0]
    return program.removeprefix(f"{folders['build']}/").removesuffix(".exe")


def _target(target: Json, top: Path, folders: Json, tests: Iterable[Json]) -> Target:
    path = PurePosixPath(folders["build"], target["artifacts"][0]["path"])
    commands = {test["name"]: test["command"] for test in tests if "command" in test}
    return Target(
        name=path.name.removesuffix(".exe"),
        path=target["artifacts"][0]["path"].removesuffix(".exe"),
        folder=target["paths"]["source"],
        is_program=target["type"] == "EXECUTABLE",
        installed="install" in target,
        sources=[top / source["path"] for source in target["sources"]],
        dependencies=[other["id"] for other in target.get("dependencies", [])],
        tests={
            name: arguments
            for name, (program, *arguments) in commands.items()
            if program == str(path) and not any(folders["source"] in word for word in arguments)
        },
    )


def _switches(cache: Iterable[Json], lists: Iterable[Json], copy: Path) -> list[str]:
    """The cache does not say whose an option is, so its declaration is looked for."""
    own, vendored = set[str](), set[str]()
    for path in (each["path"] for each in lists if not each.get("isExternal")):
        declared = re.findall(r"(?i)option\s*\(\s*(\w+)", read_text(copy / path))
        (vendored if _VENDORED.search(path) else own).update(declared)
    off = [
        entry["name"]
        for entry in cache
        if entry["type"] == "BOOL" and entry["value"].upper() in ("OFF", "FALSE", "NO", "0", "")
    ]
    wanted = (name for name in off if _TURNS_ON.fullmatch(name) and not _TURNS_OFF.search(name))
    return [name for name in wanted if name in own or name not in vendored]


def _json(path: Path) -> Any:
    return json.loads(read_text(path))
