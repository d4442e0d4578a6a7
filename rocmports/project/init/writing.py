"""Drafts a first port for each kind of project, and writes it, never over a file that is there."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rocmports.config import file
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error
from rocmports.project.init import cmake_project, programs
from rocmports.project.init.cmake_project import CMakeProject
from rocmports.project.loading import RESERVED
from rocmports.rocm import releases
from rocmports.scheduler.runner import Observer
from rocmports.system import files
from rocmports.text import read_text

_NO_BUNDLE = "# bundle: {programs: [PROGRAM]}  # A tarball that needs no ROCm."
_SUITES = "suites:  # With no GPU here, those that say emulate run on an emulated one."
_NO_SUITES = '# suites: {smoke: {run: ["{build}/PROGRAM"], gpu: true, emulate: true}}'
RELEASE = "7.2-debian"
"""The newest release that needs no server but Debian's."""
WORKFLOW = Path(".github/workflows/rocm.yml")


@dataclass(frozen=True)
class Draft:
    kind: str
    name: str
    lines: list[str]
    """What follows the port's id and source."""
    problem: str = ""
    """Why it is only a template, if it is."""


def draft_for(folder: Path, settings: Settings, observer: Observer) -> Draft:
    if _is_python_package(folder):
        return Draft("Python", folder.name, list(_python(folder)))
    if (folder / "CMakeLists.txt").is_file():
        return _configured(folder, settings, observer)
    if makefile := next(
        (p for p in folder.iterdir() if re.fullmatch("(GNUm|[Mm])akefile", p.name)), None
    ):
        return Draft("make", folder.name, list(_make(makefile)))
    if sources := sorted(folder.glob("*.hip")):
        return Draft("HIP", folder.name, list(_loose_files(sources[0])))
    raise BadInput(
        f"{folder} has no CMakeLists.txt, pyproject.toml, setup.py, Makefile or .hip file. "
        "Run init at the top of your project."
    )


def _is_python_package(folder: Path) -> bool:
    """A pyproject.toml may only hold the settings of a linter."""
    described = folder / "pyproject.toml"
    text = described.read_text("utf-8", errors="replace") if described.is_file() else ""
    return "[build-system]" in text or (folder / "setup.py").is_file()


def _quoted(word: str) -> str:
    """Return a word as YAML, in which no brace is taken for a placeholder."""
    word = re.sub(r"(?<!\$)\{[A-Za-z_]+\}", r"{\g<0>}", word)
    plain = re.fullmatch(r"(?:--?)?\w[\w.=/+-]*", word) and word.lower() != "null"
    return word if plain else json.dumps(word, ensure_ascii=False)


def _listed(words: Iterable[str]) -> str:
    return f"[{', '.join(map(_quoted, words))}]"


def _configured(folder: Path, settings: Settings, observer: Observer) -> Draft:
    """Configure until no switch is left to turn on, since one may bring further ones with it."""
    switches: list[str] = []
    try:
        project = cmake_project.configure(folder, switches, settings, observer)
        while more := [name for name in project.switches if name not in switches]:
            switches += more
            project = cmake_project.configure(folder, switches, settings, observer)
    except Error as error:
        suites = "# suites: {gpu: {ctest: {}, gpu: true, emulate: true}}"
        template = [_cmake_build(switches), suites, _NO_BUNDLE]
        return Draft("CMake", folder.name, template, str(error))
    lines = [_cmake_build(switches), *_cmake_suites_and_bundle(project)]
    return Draft("CMake", project.name, lines)


def _cmake_build(switches: Iterable[str]) -> str:
    options = ", ".join(f"{name}: ON" for name in switches)
    return f"build: {{cmake: {{{options}}}}}  # Options. ROCm's are set for you."


def _gpu_suite(name: str, kind: str, value: str) -> str:
    return f"  {name}: {{{kind}: {value}, gpu: true, emulate: true}}"


def _suites(lines: Sequence[str]) -> list[str]:
    return [_SUITES, *lines] if lines else [_NO_SUITES]


def _ctest_suites(project: CMakeProject) -> Iterator[str]:
    if programs.tests_may_use_the_gpu(project):
        yield "  cpu: {ctest: {skip-gpu-tests: true}}  # The tests that need no GPU."
        yield _gpu_suite("gpu", "ctest", "{}") + "  # All tests."
    elif project.tested:
        yield "  cpu: {ctest: {}}  # No test seems to need a GPU."


def _cmake_suites_and_bundle(project: CMakeProject) -> list[str]:
    suites = list(_ctest_suites(project))
    if not (bundled := programs.to_bundle(project)):
        return [*_suites(suites), _NO_BUNDLE]
    first, names = bundled[0], [program.name for program in bundled]
    if (arguments := programs.gpu_arguments(first)) is None:
        suites.append(_gpu_suite("program", "run", _listed([f"./{first.path}"])))
    return [*_suites(suites), *_bundle(names, arguments or [], programs.may_abort(project, first))]


def _bundle(names: Sequence[str], arguments: Sequence[str], may_abort: bool) -> Iterator[str]:
    """A suite must run the same command with real results, since its rehearsal may fail unseen."""
    reaction = "aborts" if may_abort else "exits"
    yield "bundle:  # A tarball in dist/ that needs no ROCm."
    yield f"  programs: {_listed(names)}"
    command = _listed([names[0], *arguments])
    yield f"  commands: [{command}]  # Rehearsed, so it must launch a kernel."
    yield f"  on-wrong-results: {reaction}  # Only in rehearsals, which compute nothing."


def _python(folder: Path) -> Iterator[str]:
    yield 'build: {pip: ["{source}"], keep-wheels: true}  # The wheels go to dist/.'
    if tests := next((name for name in ("tests", "test") if (folder / name).is_dir()), None):
        suite = _gpu_suite("gpu", "pytest", _listed([tests]))
        yield from _suites([f"{suite}  # After a clean install of the wheels."])
    else:
        yield "# suites: {gpu: {pytest: [tests], gpu: true, emulate: true}}"


def _make(makefile: Path) -> Iterator[str]:
    yield "build: {run: [[make]]}  # hipcc gets the targets by itself. {targets} lists them."
    rule = re.search(r"(?m)^(test|check)\s*:", makefile.read_text("utf-8", errors="replace"))
    yield from _suites([_gpu_suite("gpu", "run", _listed(["make", rule[1]]))] if rule else [])
    yield _NO_BUNDLE


def _loose_files(source: Path) -> Iterator[str]:
    yield f"build: {{run: [{_listed(['hipcc', f'./{source.name}', '-o', source.stem])}]}}"
    yield from _suites([_gpu_suite("gpu", "run", _listed([f"./{source.stem}"]))])
    yield from _bundle([source.stem], [], bool(programs.ABORTS.search(read_text(source))))


@dataclass(frozen=True)
class Written:
    files: list[Path]
    kind: str = ""
    """The kind of project, if a port was written."""
    port: str = ""
    problem: str = ""
    """Why the port is only a template, if it is."""


def init(settings: Settings, ci: str, taken: Collection[str], observer: Observer) -> Written:
    """Write a port for the project in the current folder. `taken` are the names of tasks."""
    existing = file.find()
    texts = {WORKFLOW: Path(__file__).with_name("github.yml").read_text()} if ci else {}
    if existing and not ci:
        raise BadInput(f"{existing} exists, and is left as it is. Add a port to it by hand.")
    if ci and (WORKFLOW.is_symlink() or WORKFLOW.exists()):
        raise BadInput(f"{WORKFLOW} exists, and is left as it is. Move it, or leave out --ci.")
    kind = port = problem = ""
    if not existing:
        release = next(iter(settings.rocm), RELEASE)
        releases.lookup(release, releases.table({}))
        on_host = settings.engine == "host" or settings.rocm_path or settings.system == "windows"
        # Unless a release is named, the host configures with the ROCm that it has.
        draft = draft_for(Path.cwd(), settings if on_host else settings.but(rocm=release), observer)
        kind, port, problem = draft.kind, _id(draft.name, {*taken, *RESERVED}), draft.problem
        texts = {Path(file.NAME): _settings(port, release, draft), **texts}
    with ExitStack() as stack:  # Neither file appears until both are written.
        for path, text in texts.items():
            scratch = stack.enter_context(files.replacing(path))
            if path.is_symlink() or path.exists():
                raise BadInput(f"{path} exists, and is left as it is. Move it, and run init again.")
            scratch.write_text(text, encoding="utf-8")
    return Written(list(texts), kind, port, problem)


def _id(name: str, taken: Collection[str]) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "project"
    return words if words[0].isalpha() and words not in {*taken, "null"} else f"my-{words}"


def _settings(port: str, release: str, draft: Draft) -> str:
    return (
        "# Settings for rocm-ports. `rocm-ports schema` describes every key.\n"
        f'rocm: "{release}"  # `rocm-ports rocm.list` shows the other releases.\n'
        "ports:\n"
        f"  - id: {port}\n"
        "    source: .\n"
        "    packages: []  # What the build needs from apt, such as libnuma-dev.\n"
    ) + "".join(f"    {line}\n" for line in draft.lines)
