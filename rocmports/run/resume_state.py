"""beginning.json: what `--resume` needs to know of a run beside its record."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rocmports.config import file, options
from rocmports.config.hidden_values import Memory
from rocmports.config.settings import Settings
from rocmports.results import expected
from rocmports.results.model import split_id
from rocmports.rocm import releases
from rocmports.run.flags import run_options
from rocmports.run.selection import Selection
from rocmports.system import files, stored
from rocmports.system.harmless import is_harmless
from rocmports.text import MIB, hide_credentials

FORMAT = 1
NAME = "beginning.json"
MAY_CHANGE = frozenset(
    {
        *("jobs", "memory", "min-free", "timeout", "devices", "gpu-wait", "cache-dir", "out"),
        *("engine", "engine-arg", "push", "pull", "mirror", "ca-bundle", "offline"),
        *("json", "dry-run", "verbose", "baseline", "threshold", "fail-on", "harmless-env"),
    }
)
"""The options that concern only the machine or the output, and not what is built and tested."""
_LARGEST_READ = 4 * MIB
_PORTS = "the settings file's ports"
_VALUES = "a variable in the settings file's ports"
"""Its digest would let a value be guessed, so the cache keeps it, and the run has the ticket."""


@dataclass(frozen=True, kw_only=True)
class ResumeState:
    unflagged: list[str] = field(default_factory=list)
    """The options that variables or the settings file gave."""
    inputs: dict[str, str] | None = None
    """The digest of each file and release row that affects results, by its name in messages."""
    qualifies: bool = False


def save(folder: Path, selection: Selection, cell_ids: Iterable[str]) -> None:
    settings = selection.settings
    digests = inputs(selection, cell_ids)
    if _VALUES in digests:
        digests[_VALUES] = Memory(settings.cache).remember(_VALUES, digests[_VALUES])
    state = ResumeState(
        unflagged=sorted(settings.texts.keys() - settings.flags.keys()),
        inputs=digests,
        qualifies=selection.qualifies,
    )
    files.write_json(folder / NAME, {"version": FORMAT, **asdict(state)})


def load(folder: Path) -> ResumeState:
    """Return what the run began with. Runs of earlier versions did not keep it."""
    if not (folder / NAME).exists():
        return ResumeState()
    with stored.reading(folder / NAME, "run's beginning", FORMAT, "Start a new run.") as document:
        return stored.typed(document, ResumeState)


def inputs(selection: Selection, cell_ids: Iterable[str]) -> dict[str, str]:
    settings = selection.settings
    found = dict(_named_files(selection))
    if path := settings.expected_failures or file.find(expected.FILE):
        found["the expected failures"] = _digest(path)
    rows = releases.table(settings.sections)
    for name in {split_id(id)[1] for id in cell_ids} & rows.keys():
        found[f"the release {name}"] = files.digest(hide_credentials(repr(rows[name])))
    if ports := settings.sections.get("ports"):
        items = ports if isinstance(ports, list) else [ports]
        paths = (options.path(item) for item in items if isinstance(item, str))
        code = [_digest(path) for path in paths if path.is_file()]
        found[_PORTS], whole = (
            files.digest(hide_credentials(json.dumps(each)), code)
            for each in (_without_values(ports, settings.harmless_env), ports)
        )
        found |= {_VALUES: whole} if whole != found[_PORTS] else {}
    return found


def changed(began: Mapping[str, str], selection: Selection, cell_ids: Iterable[str]) -> list[str]:
    """Return the names of the inputs that differ from those that the run `began` with."""
    was, now = dict(began), inputs(selection, cell_ids)
    if _VALUES in was:  # Another cache cannot tell.
        remembered = Memory(selection.settings.cache).recall(_VALUES, was[_VALUES])
        was[_VALUES] = remembered or now.get(_VALUES, "")
    elif _VALUES in now:  # Earlier versions stored the digest with the values.
        now[_PORTS] = now.pop(_VALUES)
    names = {name for name, _ in was.items() ^ now.items()}
    return sorted(names - {_VALUES} if _PORTS in names else names)


def _without_values(data: object, declared: Collection[str], key: str = "") -> object:
    """Return YAML data in which each `env` has only its harmless values."""
    if isinstance(data, list):
        return [_without_values(item, declared) for item in data]
    if not isinstance(data, dict):
        return data
    if key == "env":
        return {
            name: is_harmless(name, str(text), declared) and text for name, text in data.items()
        }
    return {name: _without_values(item, declared, name) for name, item in data.items()}


def _named_files(selection: Selection) -> Iterator[tuple[str, str]]:
    """Yield a digest of each file that an option names, such as a patch or a model."""
    apart = {*MAY_CHANGE, Settings.lock_file.name, Settings.expected_failures.name}
    for option in run_options(selection.ports):
        value = None if option.name in apart else selection.settings[option]
        for path in value if isinstance(value, tuple) else [value]:
            if isinstance(path, Path) and path.is_file():
                yield f"--{option.name} {path}", _digest(path)


def _digest(path: Path) -> str:
    """Return a digest of a file's content, or of a large file's size and time, which is faster."""
    status = path.stat()
    if status.st_size > _LARGEST_READ:
        return files.digest(status.st_size, status.st_mtime_ns)
    return files.digest(files.sha256(path))
