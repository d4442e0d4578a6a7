"""What the drafters of all kinds of project share: their input, their result, and its YAML."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.rocm import releases

RELEASE = "7.2-debian"
"""The newest release that needs no server but Debian's."""
HIPCC = "{rocm}/bin/hipcc"
NO_BUNDLE = "# bundle: {programs: [PROGRAM]}  # A tarball that needs no ROCm."
_SUITES = "suites:  # With no GPU here, those that say emulate run on an emulated one."
_NO_SUITES = '# suites: {smoke: {run: ["{build}/PROGRAM"], gpu: true, emulate: true}}'
Answers = Mapping[str, str]
"""The value that the user gave each CMake option or make variable."""


@dataclass(frozen=True)
class Place:
    """Where a project is."""

    top: Path
    """The port's source, which is the whole repository."""
    folder: Path
    """The folder of its build file: `top`, or one inside it."""

    @property
    def subfolder(self) -> str:
        """The way from `top` to `folder`, or `.`."""
        return self.folder.relative_to(self.top).as_posix()

    @property
    def name(self) -> str:
        """The name of the nearest folder that says what the project is, as `src` does not."""
        names = (self.top.name, *self.folder.relative_to(self.top).parts)
        return next(filter(is_telling, reversed(names)), self.top.name)


def release_of(settings: Settings) -> releases.Release:
    """Return the release that the settings file will name."""
    return releases.lookup(next(iter(settings.rocm), RELEASE), releases.table({}))


def is_telling(name: str) -> bool:
    general = "src|sources?|code|build|make|cmake|cpp|python|gpu|hip|rocm|amd|project|main"
    return not re.fullmatch(general, name, re.I)


@dataclass(frozen=True)
class Draft:
    kind: str
    name: str
    lines: Sequence[str]
    """What follows the port's id, source and packages."""
    problem: str = ""
    """Why it is only a template, if it is."""
    packages: Sequence[str] = ()
    notes: Sequence[str] = ()
    """Sentences for the user, on what was chosen for them."""
    gfx: str = ""
    """The target for the settings, if the usual one will not do."""


class Question(BadInput):
    """What only the user can settle. On a terminal it is asked, and the drafter is called again."""

    def __init__(self, text: str, name: str, choices: Sequence[str] = ()) -> None:
        """`text` is whole sentences. `name` is the answer's key in `Answers`; "" for the folder."""
        self.text, self.name, self.choices = text, name, choices
        super().__init__(text)


def literal(word: str) -> str:
    """Return a word of a port, in which no brace is taken for a placeholder."""
    return re.sub(r"(?<!\$)\{[A-Za-z_]+\}", r"{\g<0>}", word)


def scalar(word: str) -> str:
    """Return a word as YAML. Its placeholders stay placeholders."""
    plain = re.fullmatch(r"(?:--?)?\w[\w.=/+-]*", word) and word.lower() != "null"
    return word if plain else json.dumps(word, ensure_ascii=False)


def quoted(word: str) -> str:
    return scalar(literal(word))


def listed(texts: Iterable[str]) -> str:
    return words(map(literal, texts))


def words(texts: Iterable[str]) -> str:
    """Return a list of words whose placeholders stay placeholders."""
    return f"[{', '.join(map(scalar, texts))}]"


def table(values: Mapping[str, str]) -> str:
    """Return a mapping whose placeholders stay placeholders."""
    return f"{{{', '.join(f'{scalar(name)}: {scalar(text)}' for name, text in values.items())}}}"


def gpu_suite(name: str, kind: str, value: str, more: str = "") -> str:
    """Return a suite's line. `more` is further keys, such as `cwd: tests`."""
    keys = [f"{kind}: {value}", *filter(None, [more]), "gpu: true", "emulate: true"]
    return f"  {name}: {{{', '.join(keys)}}}"


def suites(lines: Sequence[str]) -> list[str]:
    return [_SUITES, *lines] if lines else [_NO_SUITES]


def bundle(names: Sequence[str], arguments: Sequence[str], may_abort: bool) -> Iterator[str]:
    """A suite must run the same command with real results, since its rehearsal may fail unseen.

    `names` and `arguments` may have placeholders.
    """
    reaction = "aborts" if may_abort else "exits"
    yield "bundle:  # A tarball in dist/ that needs no ROCm."
    yield f"  programs: {words(names)}"
    command = words([names[0], *arguments])
    yield f"  commands: [{command}]  # Rehearsed, so it must launch a kernel."
    yield f"  on-wrong-results: {reaction}  # Only in rehearsals, which compute nothing."
