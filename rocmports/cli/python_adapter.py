"""`api.run`, which runs cells from Python, with no command line and no terminal."""

from rocmports.cli import namespace
from rocmports.config import precedence
from rocmports.config.settings import Settings, Value
from rocmports.errors import BadInput, unknown
from rocmports.gpus.detection import with_native_targets
from rocmports.plan.port import Entry, Port, Stage
from rocmports.run.execution import run_selection
from rocmports.run.flags import STAGE, run_options
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection, default_ports, ports_named
from rocmports.scheduler.runner import Observer


def run(*ports: str | Port, stage: Stage = "test", **flags: Value) -> Run:
    """Run suites as `rocm-ports run` does, and return the results. Nothing is printed.

    Each of `ports` is an id or a `Port`; with none, the default ones run. The keywords are the
    flags' names with underscores, and override variables and the settings file. A failed suite
    raises nothing: it is in the result. Bad input, or a machine that cannot start, raises an
    `Error`.
    """
    catalog = namespace.complete(namespace.shipped())
    known = catalog.ports
    ids = [port for port in ports if not isinstance(port, Port)]
    chosen: list[Entry | Port] = [port for port in ports if isinstance(port, Port)]
    if ids or not chosen:
        chosen += ports_named(ids, known)
    options = run_options(chosen)
    names = [option.name for option in options if option.name not in ("json", "dry-run", "verbose")]
    for name in (keyword.replace("_", "-") for keyword in flags):
        if name not in names:
            raise unknown("setting", name, names)
    texts = Settings(names=names).but(**flags).texts
    keys = catalog.settings_keys | set(names)
    settings = with_native_targets(precedence.load(texts, options, keys))
    if settings.dry_run:
        raise BadInput("the settings ask for a dry run, which has no record. Unset dry-run.")
    STAGE.parse([stage])
    if not ports:
        chosen = [*default_ports(known, settings)]
    selection = Selection(ports=chosen, settings=settings, stage=stage, known=known)
    return run_selection(selection, Observer())
