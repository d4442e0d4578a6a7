"""What to run: the ports, the stage and the settings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rocmports.config.settings import Settings, Value
from rocmports.errors import unknown
from rocmports.fetch import release_index
from rocmports.gpus import kinds
from rocmports.plan import planner, select
from rocmports.plan.planner import Request
from rocmports.plan.port import Entry, Port, Stage
from rocmports.results import expected, redaction
from rocmports.run import baseline
from rocmports.run.flags import VERBOSE, run_options

_NOT_STORED = (Settings.json, Settings.dry_run, VERBOSE)


def ports_named(names: Iterable[str], known: Sequence[Entry]) -> list[Entry]:
    """Return the ports with these ids in their usual order, or all if none is named."""
    names, ids = list(names), [entry.id for entry in known]
    for name in names:
        if name not in ids:
            raise unknown("port", name, ids)
    return [entry for entry in known if entry.id in (names or ids)]


def default_ports(known: Sequence[Entry], settings: Settings) -> list[Entry]:
    """Return the ports of a command that names none.

    Where the settings file has ports, a shipped one runs only if --select names it.
    """
    if not any(entry.from_user for entry in known):
        return list(known)
    naming = [p for p in select.Patterns(settings.select).all if p.part(select.PORT) != "*"]
    return [
        entry
        for entry in known
        if entry.from_user or any(pattern.allows(select.PORT, entry.id) for pattern in naming)
    ]


def _any_is_redacted(tests: Sequence[str]) -> bool:
    return any(redaction.MARK in name for name in tests)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Some ports and a stage, with the settings that choose among their cells."""

    ports: Sequence[Entry | Port]
    settings: Settings
    stage: Stage = "test"
    known: Sequence[Entry] = ()
    """Every port. Files that users share may name ports that this run leaves out."""
    repeat: Sequence[str] = ()
    """The command that runs any of the cells again, if `run --select` cannot."""
    qualifies: bool = False
    """A change between the run's releases can fail it, as one against a baseline does."""
    snapshots: Mapping[str, Path] = field(default_factory=dict)
    """Folders that are read in place of sources, by each source's path or URL."""
    commits: Mapping[str, str] = field(default_factory=dict)
    """The commit that a clone is held at, wherever its ref has moved, by the name of its step."""

    def but(self, **changes: Value) -> "Selection":
        """Return a copy with other settings."""
        return replace(self, settings=self.settings.but(**changes))

    def request(self) -> Request:
        """Load the ports, look at the GPUs, and resolve `latest` and `nightly` to versions."""
        machine = kinds.machine(self.settings)
        ports = [port.load() if isinstance(port, Entry) else port for port in self.ports]
        settings = release_index.pinned(self.settings, machine.default_gfx)
        if settings.test:  # A repeat command with --test runs that test, whichever shard has it.
            settings = settings.but(shard=None)
        # A test whose name was redacted cannot be selected, so its whole suite runs.
        if _any_is_redacted(settings.test):
            settings = settings.but(test=None)
        return Request(
            ports=ports,
            settings=settings,
            stage=self.stage,
            machine=machine,
            snapshots=self.snapshots,
            others=frozenset(entry.id for entry in self.known) - {port.id for port in ports},
        )

    def check_files(self, request: Request) -> None:
        """Refuse wrong expected failures or a wrong baseline now, and not after hours."""
        expectations = expected.load(self.settings.expected_failures)
        if expectations.entries:
            every = [*request.ports, *(entry.load() for entry in self.known)]
            expectations.check({port.id: planner.suites_of(port) for port in every})
        baseline.check(self.settings)

    def stored(self, settings: Settings) -> dict[str, list[str]]:
        """Return `settings` as a record or a plan keeps them."""
        options = run_options(self.ports)
        return settings.stored(option for option in options if option not in _NOT_STORED)
