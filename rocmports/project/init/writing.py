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
from rocmports.project.init import cmake_project
from rocmports.project.init.cmake_project import CMakeProject, Target
from rocmports.project.loading import RESERVED
from rocmports.rocm import releases
from rocmports.scheduler.runner import Observer
from rocmports.system import files
from rocmports.text import read_text

_NO_BUNDLE = "# bundle: {programs: [PROGRAM]}  # A tarball that needs no ROCm."
_NO_SUITES = '# suites: {smoke: {run: ["{build}/PROGRAM"], gpu: true, expect: "PASSED"}}'
_USES_HIP = re.compile(r"hip/hip_runtime|__global__|hipblas|rocblas")
_ABORTS = re.compile(r"(?<!static_)\bassert\s*\(|\babort\s*\(|\bthrow\b")
_LAUNCH = re.compile(r"<<<|hipLaunch\w*Kernel")
_FUNCTION = re.compile(
    r"\b(?!(?:if|for|while|switch|catch)\b)(\w+)\s*\([^;{}]{0,500}\)[\s\w]{0,40}\{"
)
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
    if sources := sorted(path.name for path in folder.glob("*.hip")):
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
        template = [_cmake_build(switches), "# suites: {gpu: {ctest: {}, gpu: true}}", _NO_BUNDLE]
        return Draft("CMake", folder.name, template, str(error))
    lines = [_cmake_build(switches), *_cmake_suites(project), *_cmake_bundle(project)]
    return Draft("CMake", project.name, lines)


def _cmake_build(switches: Iterable[str]) -> str:
    options = ", ".join(f"{name}: ON" for name in switches)
    return f"build: {{cmake: {{{options}}}}}  # Options. ROCm's are set for you."


def _cmake_suites(project: cmake_project.CMakeProject) -> Iterator[str]:
    if not project.has_tests:
        yield _NO_SUITES
        return
    aborts = any(may_abort(project, t) for t in project.targets.values() if t.is_program)
    reaction = ", on-wrong-results: aborts" if aborts else ""
    yield "suites:"
    yield "  cpu: {ctest: {skip-gpu-tests: true}}  # The tests that need no GPU."
    yield f"  gpu: {{ctest: {{}}, gpu: true{reaction}}}  # All tests, if there is a GPU."


def _cmake_bundle(project: cmake_project.CMakeProject) -> Iterator[str]:
    if not (bundled := to_bundle(project)):
        yield _NO_BUNDLE
        return
    yield "bundle:  # A tarball in dist/ that needs no ROCm."
    yield f"  programs: {_listed(program.name for program in bundled)}"
    command = [bundled[0].name, *gpu_arguments(bundled[0])]
    yield f"  commands: [{_listed(command)}]  # Rehearsed, so it must launch a kernel."
    if may_abort(project, bundled[0]):
        yield "  on-wrong-results: aborts  # A virtual GPU computes nothing."


def _python(folder: Path) -> Iterator[str]:
    yield 'build: {pip: ["{source}"], keep-wheels: true}  # The wheels go to dist/.'
    if tests := next((name for name in ("tests", "test") if (folder / name).is_dir()), None):
        yield "suites:  # They run after a clean install of the wheels."
        yield f"  gpu: {{pytest: [{tests}], gpu: true}}  # With no GPU, it is not run."
    else:
        yield "# suites: {gpu: {pytest: [tests], gpu: true}}"


def _make(makefile: Path) -> Iterator[str]:
    yield "build: {run: [[make]]}  # hipcc gets the targets by itself. {targets} lists them."
    if rule := re.search(r"(?m)^(test|check)\s*:", makefile.read_text("utf-8", errors="replace")):
        yield "suites:"
        yield f"  gpu: {{run: [make, {rule[1]}], gpu: true}}  # With no GPU, it is not run."
    else:
        yield _NO_SUITES
    yield _NO_BUNDLE


def _loose_files(source: str) -> Iterator[str]:
    program = source.removesuffix(".hip")
    yield f"build: {{run: [{_listed(['hipcc', f'./{source}', '-o', program])}]}}"
    yield "suites:"
    yield f"  gpu: {{run: {_listed([f'./{program}'])}, gpu: true}}  # With no GPU, it is not run."
    yield f"bundle: {{programs: {_listed([program])}}}  # A tarball in dist/ that needs no ROCm."


def to_bundle(project: CMakeProject) -> list[Target]:
    """Return the programs to ship, with one that uses the GPU first, or none if none does."""
    every = [target for target in project.targets.values() if target.is_program]
    on_gpu = [target for target in every if _mentions(project, target, _USES_HIP)]
    on_gpu.sort(key=lambda target: not _launches_a_kernel(project, target))
    installed = [target for target in every if target.installed]
    not_tests = [t for t in every if not re.search("test|check", f"{t.folder}/{t.name}", re.I)]
    for group in (installed, not_tests, on_gpu[:1]):
        if any(target in on_gpu for target in group):
            return sorted(group, key=[*on_gpu, *every].index)
    return []


def may_abort(project: CMakeProject, target: Target) -> bool:
    return _mentions(project, target, _ABORTS)


def gpu_arguments(program: Target) -> list[str]:
    """Return the arguments of the test that seems likeliest to give a program GPU work."""
    texts = {name: " ".join([name, *words]).lower() for name, words in program.tests.items()}
    likely = [name for name in texts if not re.search("cpu|host|help|version|usage", texts[name])]
    likely.sort(key=lambda name: not re.search("gpu|hip|device|rocm|kernel", texts[name]))
    return program.tests[likely[0]] if likely else []


def _libraries(project: CMakeProject, target: Target) -> list[Target]:
    found = [target]
    for each in found:
        needed = (project.targets.get(key) for key in each.dependencies)
        found += [other for other in needed if other and other not in found]
    return found[1:]


def _sources(targets: Sequence[Target]) -> Iterator[str]:
    return (read_text(path) for target in targets for path in target.sources if path.is_file())


def _mentions(project: CMakeProject, target: Target, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.search, _sources([target, *_libraries(project, target)])))


def _launches_a_kernel(project: CMakeProject, program: Target) -> bool:
    """Tell whether a program launches a kernel, or calls a library's function that does."""
    launchers = set()
    for text in _sources(_libraries(project, program)):
        for launch in _LAUNCH.finditer(text):
            functions = _FUNCTION.findall(text, max(0, launch.start() - 5000), launch.start())
            launchers.update(functions[-1:])
    return any(
        _LAUNCH.search(text) or launchers.intersection(re.findall(r"\w+", text))
        for text in _sources([program])
    )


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
