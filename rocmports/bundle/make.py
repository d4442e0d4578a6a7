"""The port behind `bundle.make`: one program of the user's, from the host or from an image."""

import os
import shutil
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from rocmports.bundle import flags, keep_used
from rocmports.bundle.contents import binary, closure, policy
from rocmports.bundle.contents.gather import Contents, Inputs
from rocmports.bundle.pack.archive import PlannedArchive
from rocmports.bundle.unpacking import as_built
from rocmports.config.options import folder_of
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port, Suite
from rocmports.plan.steps import Arg, Call, Command, Runtime, Step, join
from rocmports.results.model import Verdict
from rocmports.rocm import installed
from rocmports.system.operating import native
from rocmports.system.root import Root

UNVERSIONED = "host"
"""The release of a host whose ROCm states no version, such as one from wheels."""
TIME_LIMIT = 600.0
"""Seconds for one run of a user's program."""
_ABSENT = "{} does not exist. Check the path, or name its image with --image."
SYSTEM_FOLDERS = ("usr", "opt", "bin", "sbin", "lib", "lib64", "etc")
"""With a container, an absolute path in one of these names the image's file."""
_OF_THE_IMAGE = (*SYSTEM_FOLDERS, "var")


def packing_port(
    settings: Settings,
    program: str,
    plugins: Sequence[str],
    data: Sequence[tuple[str, str]],
    arguments: Sequence[str] = (),
    on_wrong_results: OnWrongResults = "ignores",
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
    program = _on_path(program) if on_host else program
    name, finder = Path(program).name, _Finder(on_host)
    is_library = policy.stem(name) != name
    contents = Contents(
        programs=() if is_library else (finder.find(program),),
        libraries=(finder.find(program),) if is_library else (),
        plugins=tuple(map(finder.find, plugins)),
        data=tuple((finder.find(source), target) for source, target in data),
    )
    commands = _keep_used_commands(settings, name, arguments, is_library=is_library)

    def pack(job: Job) -> list[Step]:
        inputs = replace(Inputs.of(job, contents), host_folders=(*sorted(finder.folders),))
        inputs = replace(inputs, how_to_add="Bundle it from a port that has {} in its `packages`.")
        if on_host and not inputs.library_path:
            inputs = replace(inputs, library_path=os.environ.get("LD_LIBRARY_PATH", ""))
        archive = PlannedArchive.of(job, inputs, policy.stem(name), settings.output / "dist")
        check = None if job.release.name == UNVERSIONED else job.rocm.check
        archive = replace(archive, label=replace(archive.label, source=name), check=check)
        if not commands:
            return [_packing(job, archive)]
        runs = [(_as_built(job, archive, words), on_wrong_results) for words in commands]
        earlier, last = keep_used.steps(job, archive, runs, reusable=False)
        return [*earlier, last]

    return _port(name, pack), settings


def _on_path(program: str) -> str:
    """Look a program up in PATH. A library's name is left for the loader's search."""
    if Path(program).exists():
        return program
    if not (found := shutil.which(program)) and policy.stem(program) == program:
        raise BadInput(_ABSENT.format(program))
    return found or program


@dataclass
class _Finder:
    """Tells the host's files from the image's, and collects the folders that the former need."""

    on_host: bool
    folders: set[str] = field(default_factory=set)

    def find(self, text: str) -> str:
        """An absolute path in a system folder, or a bare name, is the image's."""
        path = _absolute(text)
        system = path.parts[1:2] and path.parts[1] in _OF_THE_IMAGE
        if not self.on_host and text.startswith("/") and system:
            return str(path)
        if path.exists():
            depth = 3 if system else 2
            self.folders.update(str(Path(*each.parts[:depth])) for each in (path, path.resolve()))
            return str(path)
        if "/" in text and (self.on_host or not text.startswith("/")):
            raise BadInput(_ABSENT.format(text))
        return text


def _keep_used_commands(
    settings: Settings, name: str, arguments: Sequence[str], *, is_library: bool
) -> list[tuple[str, ...]]:
    if not keep_used.is_asked_for(settings):
        if arguments:
            raise BadInput(
                "the words after -- are for --keep-used. Add that flag, or remove the words."
            )
        return []
    commands = list(settings[flags.KEEP_FOR])
    if commands and not arguments:
        return commands
    if is_library:
        raise BadInput("a library cannot be run. Give --keep-for a program that uses it.")
    return [(name, *arguments), *commands]


def _port(name: str, pack: Callable[[Job], list[Step]]) -> Port:
    suites = {"bundle": Suite(pack, stages=("bundle",))}
    return Port(id="program", suites=suites, offer=lambda _: Offer(prebuilt=name))


def _packing(job: Job, archive: PlannedArchive) -> Call:
    return Call(
        name=f"{job.label}/{job.family}/pack",
        function=archive.write,
        image=job.image,
        needs=(*archive.needs, Call(name="ask for a new archive", function=_never_the_same)),
        outputs=archive.outputs,
        heavy=True,
    )


def _never_the_same(runtime: Runtime) -> Verdict:
    """Have the archive packed in every run, since the cache cannot watch the user's files."""
    return Verdict(digest=uuid.uuid4().hex)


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
        archive = PlannedArchive.of(job, Inputs.of(job, contents), stem, settings.output / "dist")
        return [_packing(job, replace(archive, label=replace(archive.label, source=main.name)))]

    return _port(main.name, pack), settings


def _absolute(text: str) -> Path:
    written = folder_of(text) / Path(text).expanduser()
    return Path(os.path.abspath(written))  # noqa: PTH100 - links keep names


def _as_built(job: Job, archive: PlannedArchive, words: Sequence[str]) -> Command:
    """Return a command for --keep-used. A container is given the folders of the host's files."""
    inputs = archive.inputs
    argv, search = as_built(words, inputs.contents), _own_folders(inputs)
    if job.image and _is_the_hosts(str(argv[0])) and Path(str(argv[0])).is_file():
        program = Path(str(argv[0])).resolve()
        argv[0] = join(program.parent, f"/{program.name}")
    env: dict[str, Arg] = {**(job.rocm.env if archive.check else {}), **dict(job.settings.env)}
    folders = filter(None, (*search, inputs.library_path))
    if path := [piece for folder in folders for piece in (":", folder)]:
        env["LD_LIBRARY_PATH"] = join(*path[1:])
    return Command(
        name="run",
        argv=argv,
        image=job.image,
        env=env,
        needs=archive.needs,
        timeout=job.settings.timeout or TIME_LIMIT,
    )


def _own_folders(inputs: Inputs) -> list[Path]:
    """Return the host's folders that hold the user's libraries and plugins, and what those load."""
    contents, root = inputs.contents, Root()
    named = [str(path) for path in (*contents.programs, *contents.libraries, *contents.plugins)]
    paths = [Path(path) for path in named if _is_the_hosts(path)]
    paths = [
        file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    ]
    starts = [item for path in paths if (item := binary.load(root, PurePosixPath(path)))]
    search = closure.Search(str(join(inputs.library_path)).split(":"))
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
