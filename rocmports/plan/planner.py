"""Selects the cells that the settings ask for, and has their ports describe the steps."""

import sysconfig
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from rocmports.config.settings import ONE_ARCHIVE, Settings
from rocmports.errors import BadInput, Error, Unsupported, unknown
from rocmports.gpus.detection import Machine, overrides, unknown_targets
from rocmports.gpus.virtual.emulator import emulation
from rocmports.plan import channels, products, select
from rocmports.plan.environment import Rocm
from rocmports.plan.job import COPY_TESTS, Job
from rocmports.plan.origins import Offer, Origin
from rocmports.plan.port import Port, Stage, Suite
from rocmports.plan.release_choice import choose_release
from rocmports.plan.select import Patterns
from rocmports.plan.steps import Clone, Command, Step, parts, walk
from rocmports.results.division import Shard
from rocmports.results.model import IN_FIRST_SHARD, REHEARSAL, WHOLE_STEP, Outcome, split_id
from rocmports.rocm import releases, targets
from rocmports.rocm.releases import Release

INCREMENTAL_WARNING = (
    "This run is --incremental: its build folders may hold files from earlier builds. "
    "For a result that you can rely on, leave out --incremental."
)
IMAGE = Suite(lambda job: [*filter(None, [job.image]), job.check], stages=("image",))


@dataclass(frozen=True, kw_only=True)
class Cell:
    id: str
    release: Release
    gpu: bool
    job: Job | None = None
    steps: tuple[Step, ...] = ()
    unsupported: str = ""
    not_emulated: str = ""
    """Why a suite with `emulate` is not emulated, though the machine has no GPU."""

    @property
    def outcome_without_job(self) -> Outcome:
        return "not-run" if self.unsupported == IN_FIRST_SHARD else "unsupported"

    @property
    def is_emulated(self) -> bool:
        return any(isinstance(step, Command) and step.emulation for step in walk(self.steps))

    @property
    def reads_tests_from(self) -> bool:
        """Whether it runs the tests of the checkout that --tests-from names."""
        is_given = self.job and self.job.settings.tests_from
        return bool(is_given) and any(step.name.endswith(COPY_TESTS) for step in walk(self.steps))


@dataclass(frozen=True)
class Plan:
    cells: Sequence[Cell]
    warnings: Sequence[str] = ()

    @cached_property
    def steps(self) -> list[Step]:
        return list(walk(step for cell in self.cells for step in cell.steps))


@dataclass(frozen=True, kw_only=True)
class Request:
    ports: Sequence[Port]
    settings: Settings
    stage: Stage
    machine: Machine
    cloned: frozenset[str] = frozenset()
    """The keys of the Clone steps that have run, whose trees ports may inspect."""
    others: frozenset[str] = frozenset()
    """Ports that exist but are not asked for. A settings file's patterns may name them."""
    snapshots: Mapping[str, Path] = field(default_factory=dict)
    """Folders that are read in place of sources, by each source's path or URL."""


def suites_of(port: Port) -> dict[str, Suite]:
    return {"image": IMAGE, **port.suites}


def plan(request: Request) -> Plan:
    settings = request.settings
    if settings.prebuilt and _names_a_source(settings):
        raise BadInput(
            "--prebuilt builds nothing, so it conflicts with --source, --ref and --patch. "
            "Leave one out."
        )
    wanted, unwanted = Patterns(settings.select), Patterns(settings.skip)
    ids = [port.id for port in request.ports]
    suites = {name.lower() for port in request.ports for name in suites_of(port)}
    for patterns in (wanted, unwanted):
        _check("port", patterns.named(select.PORT), [*ids, *request.others])
        if not request.others:
            _check("suite", patterns.named(select.SUITE), sorted(suites))
    _check("suite", settings.suite, sorted(suites))
    cells = [
        cell
        for release in _releases(settings, wanted)
        for cell in _cells(request, release, wanted, unwanted)
    ]
    if not cells:
        raise BadInput(f"no {request.stage} suite matches. Loosen --select, --skip or --suite.")
    built = {cell.job.port.id for cell in cells if cell.job and cell.job.origin == "source"}
    if (settings.source or settings.ref) and len(built) > 1:
        raise BadInput(f"a source belongs to one port. Select one of {', '.join(sorted(built))}.")
    idle = wanted.idle([tuple(cell.id.split("/")) for cell in cells])
    unused = ("/".join(p.parts) for p in idle if p.part(select.PORT) not in request.others)
    warnings = [f"--select {text} matches no matrix entry." for text in unused]
    warnings += overrides(request.machine.gpus)
    warnings += _overruled_variables(settings, cells)
    if "tests-from" in settings.flags and not any(cell.reads_tests_from for cell in cells):
        warnings.append("--tests-from applies to no chosen suite. Name one for it with --suite.")
    if not settings.gfx:
        warnings += unknown_targets(request.machine.gpus)
    if settings.incremental:
        warnings.append(INCREMENTAL_WARNING)
    planned = Plan(cells, warnings)
    products.refuse_direct_writes(planned.steps, settings)
    return planned


def _overruled_variables(settings: Settings, cells: Sequence[Cell]) -> Iterator[str]:
    """Yield a warning for each --env of the command line that loses to a port's own variable."""
    for name, text in dict(settings.env if "env" in settings.flags else ()).items():
        overruled = [
            cell.id
            for cell in cells
            for step in cell.steps
            if isinstance(step, Command) and text not in parts(step.env.get(name, text))
        ]
        if overruled:
            yield f"--env {name} does not apply to {overruled[0]}, whose port sets {name} itself."


def _check(kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def _releases(settings: Settings, wanted: Patterns) -> list[Release]:
    rows = releases.table(settings.sections)
    names: list[str | None] = list(settings.rocm)
    for pattern in () if settings.rocm else wanted.all:
        part = pattern.part(select.RELEASE)
        if part and select.is_glob(part):
            names += [name for name in rows if pattern.allows(select.RELEASE, name)]
        else:
            names.append(part)
    chosen = (choose_release(name, settings, rows) for name in dict.fromkeys(names or [None]))
    return list({release.name: release for release in chosen}.values())


def _families(request: Request, release: Release, wanted: Patterns) -> Sequence[str]:
    if request.settings.gfx:
        return request.settings.gfx
    default, named = _default_gfx(request, release), []
    for pattern in wanted.all:
        if pattern.allows(select.RELEASE, release.name):
            part = pattern.part(select.GFX) or "*"
            if part == "*" or not select.is_glob(part):
                named.append(default if part == "*" else part)
            else:
                named += [gfx for gfx in targets.TARGETS if pattern.allows(select.GFX, gfx)]
    return list(dict.fromkeys(named)) or [default]


def _default_gfx(request: Request, release: Release) -> str:
    port, *others = request.ports
    offered = "" if others or _names_a_source(request.settings) else port.offer(release).gfx
    return request.machine.default_gfx or offered or release.gfx


def _names_a_source(settings: Settings) -> bool:
    return bool(settings.source or settings.ref or settings.patch)


def _environments(
    release: Release, every: Sequence[str], settings: Settings
) -> dict[str, Rocm | Unsupported]:
    """Return each target's ROCm, or why it has none. Targets share one where they can."""
    found: dict[str, Rocm | Unsupported] = {}
    groups: dict[str, list[str]] = {}
    channel = channels.of(release)
    for gfx in every:
        try:
            channels.check_target(release, gfx, settings.system)
            groups.setdefault(channel.group(release, gfx), []).append(gfx)
        except Unsupported as error:
            found[gfx] = error
    for group in groups.values():
        found |= dict.fromkeys(group, Rocm(release, tuple(sorted(group)), settings))
    return found


def _cells(
    request: Request, release: Release, wanted: Patterns, unwanted: Patterns
) -> Iterator[Cell]:
    settings = request.settings
    families: dict[str, str] = {}
    for family in _families(request, release, wanted):
        families |= {gfx: family for gfx in targets.members(family) if gfx not in families}
    environments = _environments(release, list(families), settings)
    if settings[ONE_ARCHIVE]:
        served = (name for gfx, name in families.items() if isinstance(environments[gfx], Rocm))
        families = dict.fromkeys(families, "+".join(dict.fromkeys(served)))
    for port, (gfx, family) in product(request.ports, families.items()):
        for name, suite in suites_of(port).items():
            parts = port.id, release.name, gfx, name
            asked = request.stage in suite.stages
            if settings.suite:
                asked = name.lower() in settings.suite
            if wanted.all and (asked or not settings.suite):
                asked = wanted.match(parts, asked=asked)
            if not asked or unwanted.match(parts):
                continue
            id = "/".join(parts)
            try:
                if settings.system == "windows" and port.not_on_windows:
                    raise Unsupported(port.not_on_windows)
                if isinstance(rocm := environments[gfx], Unsupported):
                    raise rocm
                yield _supported_cell(request, id, port, rocm, family)
            except Unsupported as error:
                yield Cell(id=id, release=release, gpu=suite.gpu, unsupported=str(error))


def _supported_cell(request: Request, id: str, port: Port, rocm: Rocm, family: str) -> Cell:
    """Have the port describe a cell's steps. It may still raise `Unsupported`."""
    settings, release, (_, _, gfx, name) = request.settings, rocm.release, split_id(id)
    suite, tests = suites_of(port)[name], settings.test
    try:
        offer = port.offer(release)
        origin = _origin(suite, offer, settings)
        is_quick = suite.emulate or (origin == "prebuilt" and name in offer.emulate)
        emulated, obstacle = _emulation(request, is_quick, gfx)
        job = Job(
            port=port,
            rocm=rocm,
            suite=name,
            gfx=gfx,
            family=family,
            origin=origin,
            offer=offer,
            settings=settings,
            gpus=1 if emulated else len(request.machine.matching(gfx)),
            emulated=emulated,
            tests=() if {WHOLE_STEP, REHEARSAL}.intersection(tests) else tuple(tests),
            shard=Shard(*settings.shard) if settings.shard else None,
            cloned=request.cloned,
            snapshots=request.snapshots,
        )
        steps = _steps(suite, job)
        if job.shard and not _are_divided(steps):
            # A checkout that is not there yet may bring the steps that divide.
            is_known = all(s.key in job.cloned for s in walk(steps) if isinstance(s, Clone))
            if job.shard.number > 1 and (is_known or settings.dry_run):
                return Cell(id=id, release=release, gpu=suite.gpu, unsupported=IN_FIRST_SHARD)
            job = replace(job, shard=None)
            steps = _steps(suite, job)
        steps = _with_version_checks(rocm, steps)
    except Error:
        raise
    except (Exception, SystemExit) as error:
        raise BadInput(f"cannot plan {id}: {explained(error)}. Correct the port.") from None
    return Cell(id=id, release=release, gpu=suite.gpu, job=job, steps=steps, not_emulated=obstacle)


def _are_divided(steps: Sequence[Step]) -> bool:
    """Tell whether each step divides its tests, or is needed by one that does.

    A rehearsal has no result for any test, and so none that a merge could count.
    """
    divided = [s for s in steps if isinstance(s, Command) and s.divide and not s.rehearsal]
    return bool(divided) and {step.key for step in walk(divided)} >= {step.key for step in steps}


def _emulation(request: Request, is_quick: bool, gfx: str) -> tuple[bool, str]:
    """Return whether a cell's GPUs are emulated, and what stops `auto` from emulating them."""
    settings, machine = request.settings, request.machine
    if settings.gpu_policy != "auto":
        return settings.gpu_policy == "emulated", ""
    if not is_quick or machine.is_provisional or machine.matching(gfx):
        return False, ""
    obstacle = emulation.why_unsupported(gfx, settings.system) or emulation.processor_lack()
    return not obstacle, obstacle


def _with_version_checks(rocm: Rocm, steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Add the version checks of any further layers that the port runs its steps in."""
    planned = {step.key for step in walk(steps)}
    return (*(check for check in rocm.layer_checks(steps) if check.key not in planned), *steps)


def _steps(suite: Suite, job: Job) -> tuple[Step, ...]:
    if "bundle" in suite.stages:
        products.refuse_if_incremental(job)
    steps = tuple(suite.steps(job))
    for step in steps:
        # Making the key looks at all that the step needs, so any mistake there shows now.
        if not isinstance(step, Step) or not step.key:
            raise BadInput(f"the suite {job.id} gave {step!r}, which is no step. Correct the port.")
    return steps


def _origin(suite: Suite, offer: Offer, settings: Settings) -> Origin:
    """Return the origin that the user named, else the suite's first that this release offers."""
    if _names_a_source(settings):
        if "source" not in suite.origins:
            raise Unsupported("this suite tests a prebuilt package; pass --prebuilt")
        if not (settings.source or offer.folder or (offer.url and (settings.ref or offer.ref))):
            raise Unsupported(f"no default source on this release; {offer.otherwise}")
        return "source"
    if settings.prebuilt and "prebuilt" not in suite.origins:
        raise Unsupported("this suite needs a source build; pass --source or --ref")
    for origin in ("prebuilt",) if settings.prebuilt else suite.origins:
        if offer.prebuilt if origin == "prebuilt" else offer.ref or offer.folder:
            return "prebuilt" if origin == "prebuilt" else "source"
    if suite.stages == IMAGE.stages and not settings.prebuilt:
        return "source"
    kind = "prebuilt package" if settings.prebuilt else "default source or prebuilt package"
    raise Unsupported(f"no {kind} on this release; {offer.otherwise}")


def explained(error: BaseException) -> str:
    """Return the exception, with the last line of a port that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    others = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), "<")
    own = [frame for frame in frames if not frame.filename.startswith(others)] or frames
    return f"{error!r} at {own[-1].filename}:{own[-1].lineno}"
