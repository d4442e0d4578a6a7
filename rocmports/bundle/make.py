"""The port behind `bundle.make`: one program of the user's, from the host or from an image."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from rocmports.bundle import keep_used, options
from rocmports.bundle.commands import as_built
from rocmports.bundle.contents import binary, closure, policy
from rocmports.bundle.pack.gather import Contents
from rocmports.bundle.pack.order import Order, Source
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.gpus.virtual.kind import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.port import Offer, Port, Suite
from rocmports.plan.steps import Arg, Call, Command, Step, join
from rocmports.rocm import installed
from rocmports.system.operating import native
from rocmports.system.root import Root

UNVERSIONED = "host"
"""The release of a host whose ROCm states no version, such as one from wheels."""
TIME_LIMIT = 600.0
"""Seconds for one rehearsal of a user's program."""
_OF_THE_IMAGE = ("usr", "opt", "bin", "sbin", "lib", "lib64", "etc", "var")


def port(
    settings: Settings,
    program: str,
    plugins: Sequence[str],
    data: Sequence[tuple[str, str]],
    arguments: Sequence[str] = (),
    on_wrong_results: OnWrongResults = "exits",
) -> tuple[Port, Settings]:
    """With no release, image or engine named, the libraries are the host's.

    --keep-used runs the program with `arguments`.
    """
    if settings.system == "windows" or (Settings.system not in settings and _is_pe(program)):
        if keep_used.is_asked_for(settings := settings.but(os="windows")) or arguments:
            raise BadInput("the words after -- are for --keep-used on Linux. Leave them out.")
        return _for_windows(settings, program, plugins, data)
    named = Settings.rocm in settings or settings.image or settings.rocm_path
    if not named and settings.engine in ("auto", "host"):
        settings = with_hosts_rocm(settings)
    on_host = bool(settings.rocm_path) or settings.engine == "host"
    if on_host and not Path(program).exists():
        program = shutil.which(program) or program
    if on_host and not Path(program).exists() and policy.stem(program) == program:
        raise BadInput(f"{program} does not exist. Check the path, or name its image with --image.")
    folders: set[Path] = set()

    def place(text: str) -> str:
        """An absolute path in a system folder, or a bare name, is the image's."""
        path = _absolute(text)
        system = path.parts[1:2] and path.parts[1] in _OF_THE_IMAGE
        if not on_host and (text.startswith("/") and system):
            return str(path)
        if path.exists():
            folders.update(
                Path(*found.parts[: 3 if system else 2]) for found in (path, path.resolve())
            )
            return str(path)
        if "/" in text and (on_host or not text.startswith("/")):
            raise BadInput(
                f"{text} does not exist. Check the path, or name its image with --image."
            )
        return text

    name, main = Path(program).name, (place(program),)
    is_library = policy.stem(name) != name
    contents = Contents(
        programs=() if is_library else main,
        libraries=main if is_library else (),
        plugins=tuple(map(place, plugins)),
        data=tuple((place(source), target) for source, target in data),
    )

    asked = keep_used.is_asked_for(settings)
    commands = list(settings[options.KEEP_FOR])
    if arguments and not asked:
        raise BadInput("the words after -- are for --keep-used. Add that, or leave them out.")
    if asked and is_library and (arguments or not commands):
        raise BadInput("a library cannot be run. Give --keep-for a program that uses it.")
    if arguments or not commands:
        commands.insert(0, (name, *arguments))

    def pack(job: Job) -> list[Step]:
        source = replace(Source.of(job, contents), host_folders=(*sorted(folders),))
        if on_host and not source.library_path:
            source = replace(source, library_path=os.environ.get("LD_LIBRARY_PATH", ""))
        order = Order.of(job, source, policy.stem(name), settings.output / "dist")
        check = None if job.release.name == UNVERSIONED else job.rocm.check
        order = replace(order, label=replace(order.label, source=name), check=check)
        if asked:
            runs = [(_as_built(job, order, words), on_wrong_results) for words in commands]
            earlier, last = keep_used.steps(job, order, runs, reusable=False)
            return [*earlier, last]
        return [_packing(job, order)]

    return _port(name, pack), settings


def _port(name: str, pack: Callable[[Job], list[Step]]) -> Port:
    suites = {"bundle": Suite(pack, stages=("bundle",))}
    return Port(id="program", suites=suites, offer=lambda _: Offer(prebuilt=name))


def _packing(job: Job, order: Order) -> Call:
    return Call(  # It names no outputs, since no key could tell when the user's files change.
        name=f"{job.label}/{job.family}/pack",
        function=order.write,
        image=job.image,
        needs=order.needs,
        heavy=True,
    )


def _is_pe(program: str) -> bool:
    return program.lower().endswith(policy.PE_ENDINGS) and Path(program).expanduser().is_file()


def _for_windows(
    settings: Settings, program: str, plugins: Sequence[str], data: Sequence[tuple[str, str]]
) -> tuple[Port, Settings]:
    """Nothing is run, so any system will do. A folder stands for all its programs and DLLs."""
    has_sdk = native.NAME == "windows" and os.environ.get("HIP_PATH")
    if not (Settings.rocm in settings or settings.rocm_path or has_sdk):
        raise BadInput(
            "name the Windows ROCm that it was built with: a release with --rocm, or a folder "
            "with --rocm-path."
        )

    def place(text: str, *, or_rocms: bool = False) -> Arg:
        if (path := _absolute(text)).exists():
            return path
        if or_rocms and Path(text).name == text:
            return str(text)
        raise BadInput(f"{text} does not exist. Check the path.")

    main = Path(str(place(program)))
    contents = Contents(
        plugins=tuple(place(text, or_rocms=True) for text in plugins),
        data=tuple((place(source), target) for source, target in data),
    )
    if main.is_dir():
        folder = main / "bin" if (main / "bin").is_dir() else main
        found = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".exe")
        if not found:
            raise BadInput(f"{folder} holds no .exe file. Name the program or the DLL.")
        contents = replace(contents, programs=(*found,), plugins=(folder, *contents.plugins))
        main = found[0] if len(found) == 1 else folder.parent if folder.name == "bin" else folder
    elif main.suffix.lower() == ".exe":
        contents = replace(contents, programs=(main,))
    else:
        contents = replace(contents, libraries=(main,))

    def pack(job: Job) -> list[Step]:
        stem = main.stem if main.suffix.lower() in policy.PE_ENDINGS else main.name
        order = Order.of(job, Source.of(job, contents), stem, settings.output / "dist")
        return [_packing(job, replace(order, label=replace(order.label, source=main.name)))]

    return _port(main.name, pack), settings


def _absolute(text: str) -> Path:
    written = getattr(text, "folder", Path()) / Path(text).expanduser()
    return Path(os.path.abspath(written))  # noqa: PTH100 - links keep names


def _as_built(job: Job, order: Order, words: Sequence[str]) -> Command:
    """Return a command for --keep-used. A container is given the folders of the host's files."""
    source = order.source
    argv, search = as_built(words, source.contents), _own_folders(source)
    if job.image and _is_the_hosts(str(argv[0])) and Path(str(argv[0])).is_file():
        program = Path(str(argv[0])).resolve()
        argv[0] = join(program.parent, f"/{program.name}")
    env: dict[str, Arg] = {**(job.rocm.env if order.check else {}), **dict(job.settings.env)}
    if path := [
        piece for folder in (*search, source.library_path) if folder for piece in (":", folder)
    ]:
        env["LD_LIBRARY_PATH"] = join(*path[1:])
    return Command(
        name="run",
        argv=argv,
        image=job.image,
        env=env,
        needs=order.needs,
        workspace=job.workspace,
        timeout=job.settings.timeout or TIME_LIMIT,
    )


def _own_folders(source: Source) -> list[Path]:
    """Return the host's folders that hold the user's libraries and plugins, and what those load."""
    contents, root = source.contents, Root()
    named = [str(path) for path in (*contents.programs, *contents.libraries, *contents.plugins)]
    paths = [Path(path) for path in named if _is_the_hosts(path)]
    paths = [
        file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    ]
    starts = [item for path in paths if (item := binary.load(root, PurePosixPath(path)))]
    search = closure.Search(str(join(source.library_path)).split(":"))
    found = [*starts, *closure.resolve(root, starts, search).libraries.values()]
    folders = (str(item.path.parent) for item in found if ".so" in item.path.name)
    return [Path(folder) for folder in dict.fromkeys(folders) if _is_the_hosts(folder)]


def _is_the_hosts(path: str) -> bool:
    return path.startswith("/") and path.split("/")[1] not in _OF_THE_IMAGE


def with_hosts_rocm(settings: Settings) -> Settings:
    """Return settings for the host's ROCm, or for the release `host` if it has none."""
    prefixes = filter(None, (os.environ.get("ROCM_PATH"), *installed.USUAL_PREFIXES))
    if prefix := installed.find(Root(), prefixes):
        return settings.but(rocm_path=prefix)
    row = {"channel": "installed", "version": "0.0", "prefix": installed.DISTRIBUTION_PREFIX}
    rows = {UNVERSIONED: row}
    return Settings(
        settings.but(rocm=UNVERSIONED, engine="host").texts, {"releases": rows}, settings.names
    )
