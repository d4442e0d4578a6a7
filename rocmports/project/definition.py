"""What a port that is written in YAML may say. The checks and the JSON schema both follow this."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from rocmports.config import options
from rocmports.errors import BadInput
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.placeholders import BEFORE_THE_BUILD
from rocmports.project import shapes
from rocmports.project.shapes import (
    Shape,
    key,
    list_of,
    record,
    scalar,
    table_of,
    under,
    wrong,
)
from rocmports.rocm.releases import CHANNEL_NAMES

_PIP_OPTION = (
    r"-[rcfi].*|--(requirement|constraint|find-links|(extra-)?index-url|trusted-host)([= ].+)?"
    r"|--(pre|prefer-binary|no-index)"
)
BUILT_IN_SUITES = ("image", "build", "audit", "wheel", "bundle", "rehearse")
CMAKE_OPTION = r"(\w|\{gfx\}|\{GFX\})([\w.+-]|\{gfx\}|\{GFX\})*(:[A-Z]+)?"


def _matching(pattern: str, what: str) -> Shape:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise BadInput(f"{text!r} is not {what}.")
        return str(text)

    return scalar(parse, pattern=f"^(?:{pattern})$")


def _one_of(*names: str) -> Shape:
    return scalar(options.choice(*names), enum=names)


def _folder(text: str) -> Path:
    if "://" in text:
        raise BadInput("this takes a folder. Give a repository as url, with a ref.")
    if not options.existing(text).is_dir():
        raise BadInput(f"{text} is not a folder. Check the path.")
    return options.path(text)


def _patch(text: str) -> Path:
    if (path := options.existing(text)).is_dir():
        raise BadInput(f"{text} is a folder. Name each patch in it.")
    return path


def _cmake_option(text: str) -> str:
    if text.startswith("-"):
        raise BadInput(f"{text!r} is a flag. Write -DNAME=VALUE as NAME: VALUE.")
    if not re.fullmatch(CMAKE_OPTION, text):
        raise BadInput(f"{text!r} is not an option's name, which may hold {{gfx}} or {{GFX}}.")
    return str(text)


def _command(example: str) -> Shape:
    """Return the shape of one command. `example` shows how the key that holds it is written."""
    words = list_of(WORD, example, least=1)

    def read(value: Any, key: str) -> tuple[str, ...]:
        command: tuple[str, ...] = words.read(value, key)
        if not command[0] or (" " in command[0] and "/" not in command[0].split(" ")[0]):
            problem = f"{command[0]!r} is no program. Give each word by itself, as in {example}."
            raise wrong(key, problem, value[0])
        return command

    return Shape(read, words.schema)


def _requirement(text: str) -> str:
    """Return a line of a requirements file, in which a path starts from the source."""
    line = re.sub(r"(^|[ =])\{source\}(?=/|\[|$)", r"\1.", text)
    line = re.sub(r"^(-e|--editable)[= ]+", "", line)  # Everything is installed from wheels.
    if line.startswith("-") and not re.fullmatch(_PIP_OPTION, line):
        raise BadInput(
            f"{text!r} is none of -r, -c, -f, --index-url, --extra-index-url and --pre. "
            "Give the options of the build itself under pip."
        )
    if not line.strip() or shapes.placeholders_in(line):
        raise BadInput(f"{text!r} is not a requirement. Write one such as numpy>=2.")
    return line


def _limit(text: str) -> float:
    if not (seconds := options.duration(text)):
        raise BadInput("a time limit cannot be 0. Write one such as 10m.")
    return seconds


def _packages(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return _BY_RELEASE.read(value, key)
    return {"all": _PACKAGES.read(value, key)}


TEXT = scalar()
SWITCH = scalar(options.boolean)
LIMIT = scalar(_limit)
PATTERN = scalar(options.regular_expression)
WORD = scalar(shapes.with_known_placeholders)
EARLY_WORD = scalar(partial(shapes.with_known_placeholders, allowed=BEFORE_THE_BUILD))
COMMAND = _command('["{build}/program", --size, "64"]')
_BUILD_COMMANDS = '[[make, "ARCH={targets}"], [make, tests]]'
_REHEARSED = "[[program, --quick]]"
FILES = list_of(WORD, "[program, libmine.so]")
VARIABLE = _matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name")
BELOW = _matching(r"(?!/)(?!(.*/)?\.\.(/|$)).*", "a relative path without ..")
REACTION = _one_of("ignores", "exits", "aborts", "waits")
_PACKAGES = list_of(_matching(r"[A-Za-z0-9][\w.+:~=-]+", "a package's name"), "[libnuma-dev]")
_RELEASES = _matching(
    rf"all|amd|{'|'.join(CHANNEL_NAMES)}|[0-9]+\.[0-9]+(-debian)?",
    "all, amd, a channel such as debian, or a release such as 7.2",
)
_BY_RELEASE = table_of(_PACKAGES, "{debian: [librocrand-dev], amd-apt: [rocrand-dev]}", _RELEASES)
PACKAGES = Shape(_packages, {"anyOf": [_PACKAGES.schema, _BY_RELEASE.schema]})
_ON_WRONG_RESULTS = (
    "What the program does on wrong results. "
    "A rehearsal's results are always wrong, so the reaction that you name is not a failure."
)


def _the_one_given(definition: object, *names: str) -> str:
    given = [name for name in names if getattr(definition, name) is not None]
    if len(given) != 1:
        raise BadInput(f"give exactly one of the keys {', '.join(names)}.")
    return given[0]


def _only_with(definition: object, kind: str, **owners: str) -> None:
    """Refuse a key that belongs to another kind of build or suite, and would be ignored."""
    for name, owner in owners.items():
        if getattr(definition, name) and kind not in owner.split(" or "):
            raise BadInput(f"{name.replace('_', '-')} goes with {owner}, not {kind}. Remove it.")


@dataclass(frozen=True, kw_only=True)
class BuildDefinition:
    cmake: Mapping[str, str] | None = key(
        table_of(
            EARLY_WORD, "{MODEL: hip}", scalar(_cmake_option, pattern=f"^(?:{CMAKE_OPTION})$")
        ),
        "Build with CMake, with these options.",
        None,
    )
    run: tuple[tuple[str, ...], ...] | None = key(
        list_of(_command(_BUILD_COMMANDS), _BUILD_COMMANDS, least=1),
        "Build with these commands, in a fresh copy of the source.",
        None,
    )
    pip: tuple[str, ...] | None = key(
        list_of(WORD, '["{source}"]', least=1),
        "Build wheels with `pip wheel` and these arguments.",
        None,
    )
    folder: str = key(BELOW, "The folder with CMakeLists.txt, relative to the source.", "")
    target: str = key(TEXT, "The CMake target to build (default: all).", "")
    python: tuple[str, ...] = key(
        list_of(_matching(r"3\.[0-9]{1,2}", "a version such as 3.12"), "[3.12, 3.13]"),
        "The Python versions to build for (default: the image's own).",
        (),
    )
    requires: tuple[str, ...] = key(
        list_of(scalar(_requirement), "[numpy, -r requirements.txt]"),
        "Python packages to install for the build and for the tests, as lines of a requirements "
        "file.",
        (),
    )
    indexes: tuple[str, ...] = key(
        list_of(_matching(r"(https?|file)://\S+", "an index's address"), "[https://HOST/simple]"),
        "Python package indexes to search beside pip's own.",
        (),
    )
    system_packages: bool = key(SWITCH, "Also use the image's own Python packages.", False)
    keep_wheels: bool = key(
        SWITCH, "Repair the wheels with auditwheel, and put them in dist/.", False
    )
    timeout: float = key(LIMIT, "The time limit of each command (default: 6h).", 6 * 3600.0)

    def __post_init__(self) -> None:
        kind = _the_one_given(self, "cmake", "run", "pip")
        _only_with(self, kind, folder="cmake", target="cmake", python="pip", requires="pip")
        _only_with(self, kind, indexes="pip", system_packages="pip", keep_wheels="pip")
        if self.python and self.system_packages:
            raise BadInput("the image's packages serve only its own Python. Remove python.")

    @property
    def words(self) -> list[str]:
        commands = (word for command in self.run or () for word in command)
        cmake = self.cmake or {}
        return [*cmake, *cmake.values(), *commands, *(self.pip or ())]


@dataclass(frozen=True, kw_only=True)
class CtestDefinition:
    arguments: tuple[str, ...] = key(list_of(WORD, "[-L, quick]"), "CTest's own arguments.", ())
    skip_gpu_tests: bool = key(SWITCH, "Report each test that looks for a GPU as skipped.", False)


@dataclass(frozen=True, kw_only=True)
class MetricDefinition:
    pattern: str = key(PATTERN, "A regular expression whose one group is the number.")
    better: str = key(_one_of("higher", "lower"), "Whether higher or lower is better.")
    unit: str = key(TEXT, "The unit, such as MB/s.", "")

    def __post_init__(self) -> None:
        if re.compile(self.pattern).groups != 1:
            raise BadInput("the pattern needs exactly one group, around the number: '([0-9.]+) s'.")


@dataclass(frozen=True, kw_only=True)
class SuiteDefinition:
    ctest: CtestDefinition | None = key(record(CtestDefinition), "Run CTest's tests.", None)
    gtest: tuple[str, ...] | None = key(
        list_of(WORD, "[unit_tests, 'test_*']", least=1), "Run these gtest programs.", None
    )
    pytest: tuple[str, ...] | None = key(
        list_of(WORD, "[tests]"), "Run pytest in the source, with these arguments.", None
    )
    run: tuple[str, ...] | None = key(COMMAND, "Run this command as one test.", None)
    gpu: bool = key(
        SWITCH, "The suite needs a GPU, and passes only if it launches a kernel.", False
    )
    emulate: bool | None = key(
        SWITCH,
        "With true, use an emulated GPU if the machine lacks a real one. "
        "With false, never emulate this suite.",
        None,
    )
    expect: str = key(PATTERN, "A regular expression that the output must match.", "")
    reject: str = key(PATTERN, "A regular expression that the output must not match.", "")
    metrics: Mapping[str, MetricDefinition] = key(
        table_of(record(MetricDefinition), "{time: {pattern: '([0-9.]+) s', better: lower}}"),
        "Numbers to read from the output.",
        {},
    )
    evidence_run: tuple[str, ...] = key(
        COMMAND,
        "For a GPU suite with metrics: a shorter command with which to rehearse the bundle.",
        (),
    )
    filter: str = key(TEXT, "The tests to run, as in --gtest_filter.", "")
    cwd: str = key(WORD, "The folder to run in (default: {build}).", "")
    env: Mapping[str, str] = key(
        table_of(WORD, "{SIZE: small}", VARIABLE), "The suite's environment variables.", {}
    )
    timeout: float = key(LIMIT, "The suite's time limit (default: 1h).", 3600.0)
    on_wrong_results: OnWrongResults = key(REACTION, _ON_WRONG_RESULTS, "ignores")
    default: bool = key(SWITCH, "With false, the suite runs only when --suite names it.", True)

    def __post_init__(self) -> None:
        kind = _the_one_given(self, "ctest", "gtest", "pytest", "run")
        _only_with(self, kind, expect="run", metrics="run", evidence_run="run", filter="gtest")
        _only_with(self, kind, reject="run", cwd="run or gtest or pytest")
        if self.gpu and self.ctest and self.ctest.skip_gpu_tests:
            raise BadInput(
                "skip-gpu-tests would skip all that a GPU suite is for. "
                "Remove it, or remove 'gpu: true'."
            )
        if self.emulate and not self.gpu:
            raise BadInput("emulate is for a GPU suite. Add 'gpu: true', or remove it.")
        if self.evidence_run and not (self.gpu and self.metrics):
            raise BadInput(
                "evidence-run goes with gpu and metrics. Add both keys, or remove evidence-run."
            )

    @property
    def words(self) -> list[str]:
        lists = self.gtest, self.pytest, self.run, self.ctest and self.ctest.arguments
        words = (word for each in lists for word in each or ())
        return [*words, *self.evidence_run, self.cwd, *self.env.values()]


@dataclass(frozen=True, kw_only=True)
class AuditDefinition:
    files: tuple[str, ...] = key(
        FILES, "The programs and libraries to audit (default: all that are built).", ()
    )
    kernels: tuple[str, ...] = key(
        list_of(PATTERN, "[saxpy]"),
        "Regular expressions, each of which must match some kernel's name.",
        (),
    )


def _audit(value: Any, key: str) -> Any:
    if value and isinstance(value, str):
        return SWITCH.read(value, key) and AuditDefinition()
    return _AUDIT.read(value, key)


_AUDIT = record(AuditDefinition)
AUDIT = Shape(_audit, {"anyOf": [_AUDIT.schema, {"type": "boolean"}]})


@dataclass(frozen=True, kw_only=True)
class BundleDefinition:
    programs: tuple[str, ...] = key(FILES, "The programs, each with a launcher in bin/.", ())
    libraries: tuple[str, ...] = key(FILES, "Libraries for users to link.", ())
    plugins: tuple[str, ...] = key(FILES, "Libraries that the programs open with dlopen.", ())
    data: Mapping[str, str] = key(
        table_of(WORD, '{share/models: "{source}/models"}', BELOW),
        "Further files and folders, as PLACE-IN-THE-ARCHIVE: PATH.",
        {},
    )
    commands: tuple[tuple[str, ...], ...] = key(
        list_of(list_of(WORD, _REHEARSED, least=1), _REHEARSED),
        "The commands that rehearse the bundle, and whose GPU code --keep-used keeps. The "
        "default is the commands of the GPU suites that run one of the programs, or else the "
        "first program.",
        (),
    )
    on_wrong_results: OnWrongResults = key(REACTION, _ON_WRONG_RESULTS, "ignores")

    def __post_init__(self) -> None:
        if not self.programs and not self.libraries:
            raise BadInput("a bundle needs programs or libraries. Name some: programs: [mine].")
        for command in self.commands:
            if self.place_in(command) is None:
                raise BadInput(
                    f"the command {command[0]} is none of the programs. Add it to `programs`."
                )

    def place_in(self, command: Sequence[str] | None) -> int | None:
        """Return which word of a command is one of the programs. Those before it are a wrapper.

        After a wrapper, only a path counts, since a bare name may be any argument.
        """
        names = {Path(own).name for own in self.programs}
        for number, word in enumerate(command or ()):
            is_path = word.startswith(("{build}/", "./")) or ("/" in word and word in self.programs)
            if Path(word).name in names and (number == 0 or is_path):
                return number
        return None

    @property
    def words(self) -> list[str]:
        commands = (word for command in self.commands for word in command)
        return [*self.programs, *self.libraries, *self.plugins, *self.data.values(), *commands]


@dataclass(frozen=True, kw_only=True)
class PortDefinition:
    id: str = key(TEXT, "The port's name in tasks and reports, such as my-port.")
    source: Path | None = key(scalar(_folder), "The source folder, relative to this file.", None)
    url: str = key(scalar(options.address), "A git repository to clone, instead of `source`.", "")
    ref: str = key(_matching(r"[^-\s]\S*", "a ref"), "The branch, tag or commit of `url`.", "")
    patches: tuple[Path, ...] = key(
        list_of(scalar(_patch), "[fix.patch]"),
        "Patches to apply to the build's copy of the source.",
        (),
    )
    packages: Mapping[str, tuple[str, ...]] = key(
        PACKAGES,
        "apt packages or ROCm libraries to install: one list, or a list for each channel or "
        "release.",
        {},
    )
    maths: bool = key(SWITCH, "Add MIOpen, RCCL and ROCm's other maths libraries.", False)
    env: Mapping[str, str] = key(
        table_of(EARLY_WORD, "{HIPFLAGS: -O2}", VARIABLE),
        "Environment variables for every step.",
        {},
    )
    build: BuildDefinition | None = key(record(BuildDefinition), "How to build the port.", None)
    suites: Mapping[str, SuiteDefinition] = key(
        table_of(
            record(SuiteDefinition),
            "{unit: {ctest: {}}}",
            _matching(r"[a-z0-9][a-z0-9_.-]*", "a name in lower case"),
        ),
        "The port's test suites, by name.",
        {},
    )
    audit: AuditDefinition | Literal[False] | None = key(
        AUDIT, "What to audit. Write false if the build has no GPU code of its own.", None
    )
    bundle: BundleDefinition | None = key(
        record(BundleDefinition), "What to pack into the bundle.", None
    )

    def __post_init__(self) -> None:
        if (self.source and self.url) or (self.ref and not self.url):
            raise BadInput("give either source, or url and ref.")
        if not (self.build or self.suites or self.audit or self.bundle):
            raise BadInput("the port does nothing. Give it a build or suites.")
        if self.needs_source and not (self.source or self.url):
            raise BadInput("the port has no source. Add 'source: .', or url and ref.")
        if not self.build and "build" in shapes.placeholders_in(*self._words):
            raise BadInput("the port uses {build}, but has no build. Add one.")
        if self.audit and not self.audit.files and not (self.build or self.bundle):
            raise BadInput("nothing is built, so audit needs files. Name them.")
        if self.audit is False and self.bundle:
            raise BadInput("a bundle is always audited. Remove 'audit: false'.")
        builds_wheels = self.build and self.build.pip
        if builds_wheels and (self.bundle or (self.audit and self.audit.files)):
            raise BadInput("a pip build gives wheels. Remove bundle and audit.files.")
        for name, suite in self.suites.items():
            if name in BUILT_IN_SUITES:
                raise BadInput(f"the suite {name} is built in. Give yours another name.")
            if suite.ctest and not (self.build and self.build.cmake is not None):
                raise BadInput(f"the suite {name} uses ctest, which needs a cmake build.")

    @property
    def _words(self) -> list[str]:
        audited = self.audit.files if self.audit else ()
        bundled = self.bundle.words if self.bundle else ()
        of_suites = (word for suite in self.suites.values() for word in suite.words)
        return [*self.env.values(), *audited, *bundled, *of_suites]

    @property
    def is_audited(self) -> bool:
        return self.audit is not False and bool(self.build or self.audit or self.bundle)

    @property
    def reads_the_build_folder(self) -> bool:
        """Whether a suite of a pip build may use more of it than the wheels."""
        named = "build" in shapes.placeholders_in(*self._words)
        return named or any(suite.gtest for suite in self.suites.values())

    @property
    def needs_source(self) -> bool:
        uses_pytest = any(suite.pytest is not None for suite in self.suites.values())
        named = "source" in shapes.placeholders_in(*self._words)
        return bool(self.build or self.patches or uses_pytest or named)

    @property
    def bundles(self) -> bool:
        return bool(self.bundle or (self.build and self.build.keep_wheels))


PORT = record(PortDefinition)


def read(mapping: Any, key: str) -> PortDefinition:
    """Return the checked port. `key` is the settings file's own key `ports`."""
    if isinstance(mapping, dict) and mapping:
        name = mapping.get("id")
        key = under(key, name) if isinstance(name, str) else next(iter(mapping)).part(key)
    port: PortDefinition = PORT.read(mapping, key)
    return port
