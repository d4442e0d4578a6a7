"""Divides a selection into the parts that a cluster's jobs run."""

import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from rocmports import __version__
from rocmports.cluster import flags, split
from rocmports.cluster.planfile import Matrix, Part
from rocmports.config import file, hidden_values, precedence
from rocmports.config.settings import Settings
from rocmports.engines import stores
from rocmports.errors import BadInput, Infra, Unsupported
from rocmports.gpus.detection import Machine
from rocmports.plan import planner
from rocmports.plan.planner import Plan, Request
from rocmports.rocm.releases import DEFAULT_ON_WINDOWS
from rocmports.run import run_folder
from rocmports.run.preview import Preview
from rocmports.run.selection import Selection
from rocmports.scheduler import preflight
from rocmports.scheduler.runner import Observer
from rocmports.text import hide_credentials


@dataclass(frozen=True)
class MatrixPreview:
    preview: Preview
    matrix: Matrix
    placement: Mapping[str, str]
    """Where or how each part would run, by its name."""


def joined(mappings: Iterable[Mapping[str, str]]) -> dict[str, str]:
    return {key: value for mapping in mappings for key, value in mapping.items()}


def make(
    selection: Selection, lack: split.Lack, observer: Observer, *, shared: bool
) -> tuple[Matrix, Plan]:
    """Return the selected cells in parts. Bad input is refused now, and not in each job."""
    if shared and selection.settings.system == "windows":
        raise Unsupported("Slurm runs only Linux jobs. Use matrix.export for Windows runners.")
    request = selection.request()
    settings, default_gfx = request.settings, request.machine.default_gfx
    unknown = Machine((), default_gfx, is_provisional=True)
    plan = planner.plan(replace(request, machine=unknown))
    selection.check_files(request)
    for store in (settings.push, settings.pull):
        stores.parse(store)

    def obstacle(gfx: str, count: int) -> str:
        return request.machine.obstacle if settings.gpu_policy == "off" else lack(gfx, count)

    if settings.system == "windows":
        settings = settings.but(os="windows")  # So that it is stored, even where it is the default.
        releases = list(dict.fromkeys(cell.release.name for cell in plan.cells))
        if DEFAULT_ON_WINDOWS in releases:  # Unless it is named, a runner would take its HIP SDK.
            settings = settings.but(rocm=releases)
        parts, unplaced = split.divide_whole(plan.cells, obstacle)
    else:
        parts, unplaced = split.divide(plan.cells, obstacle, settings[flags.GPUS])
    if not parts:
        raise BadInput(f"no selected matrix entry is supported. {plan.cells[0].unsupported}")
    if unplaced:  # As each job will, emulate what may be emulated where no node has the GPU.
        known = Machine(split.expected_gpus(parts), default_gfx)
        cells = planner.plan(replace(request, machine=known)).cells
        emulated = {cell.id: cell for cell in cells if cell.is_emulated}
        plan = replace(plan, cells=[emulated.get(cell.id, cell) for cell in plan.cells])
        unplaced = {id: reason for id, reason in unplaced.items() if id not in emulated}
    parts = _in_shards(parts, replace(request, machine=unknown))
    warnings = [*plan.warnings, *preflight.sanitizer(plan, settings)]
    if unplaced and settings.gpu_policy == "required":
        id, reason = next(iter(unplaced.items()))
        raise Infra(f"{id} cannot run: {reason}. Or pass --gpu-policy auto to go on without it.")
    for warning in () if settings.dry_run else warnings:
        observer.warn(warning)
    for reason in dict.fromkeys(unplaced.values()):
        observer.warn(f"some GPU suites will not run: {reason}.")
    matrix = Matrix(
        id=uuid.uuid4().hex,
        created=run_folder.now(),
        tool_version=__version__,
        shared=shared,
        root=str(file.home()),
        ports=[port.id for port in selection.ports],
        stage=selection.stage,
        settings=_stored(selection, settings, shared),
        releases=json.loads(hide_credentials(json.dumps(settings.sections.get("releases") or {}))),
        default_gfx=default_gfx,
        cells=[cell.id for cell in plan.cells],
        workspaces={cell.id: cell.job.workspace.name for cell in plan.cells if cell.job},
        gpu_cells=[cell.id for cell in plan.cells if cell.gpu],
        unsupported={cell.id: cell.unsupported for cell in plan.cells if not cell.job},
        unplaced=unplaced,
        parts=parts,
    )
    if not shared:
        _ask_for_variables(matrix, observer)
    return matrix, plan


def _in_shards(parts: list[Part], request: Request) -> list[Part]:
    """Apply --shards to the parts that run suites. On Windows, the builds do."""
    settings = request.settings
    if (count := settings[flags.SHARDS]) == 1 or settings.test:
        return parts
    cells = planner.plan(replace(request, settings=settings.but(shard=f"1/{count}"))).cells
    divided = {cell.id for cell in cells if cell.job and cell.job.shard}
    found = []
    for part in parts:
        runs_suites = part.build or settings.system == "windows"
        found += split.into_shards(part, count, divided if runs_suites else ())
    return found


def _ask_for_variables(matrix: Matrix, observer: Observer) -> None:
    for name, stored in hidden_values.by_name(matrix.settings.get("env", ())).items():
        if hidden_values.needs_a_variable(stored):
            observer.warn(
                f"the plan does not hold the value of {name}. Set that variable in each job. "
                f"If it is no secret, pass --harmless-env {name}."
            )


def _stored(selection: Selection, settings: Settings, shared: bool) -> dict[str, list[str]]:
    """Return the settings that the plan passes to its jobs."""
    stored = replace(selection, ports=selection.known).stored(settings)
    if lost := precedence.without_credentials(stored) - {option.name for option in flags.MACHINE}:
        raise BadInput(
            f"--{min(lost)} holds credentials, which a plan does not store. "
            "Let the jobs find them in ~/.netrc. If it sets a variable, see --harmless-env."
        )
    if shared:
        return stored | {"cache-dir": [str(settings.cache)], "out": [str(settings.output)]}
    local = {option.name for option in flags.LOCAL}
    return {name: texts for name, texts in stored.items() if name not in local}
