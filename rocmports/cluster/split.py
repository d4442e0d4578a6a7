"""Divides a plan into builds, which need no GPU, and the suites that follow them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path

from rocmports.cluster.planfile import Part
from rocmports.gpus.detection import Gpu
from rocmports.plan.job import Job
from rocmports.plan.planner import Cell
from rocmports.plan.port import Port, Suite
from rocmports.plan.steps import Clone, Command, Copy, Download, Image, Step, walk
from rocmports.scheduler.runner import Names

Lack = Callable[[str, int], str]
"""Why the scheduler cannot give that many GPUs of a target; empty if it can."""


def gpus_of(step: Step) -> int:
    return step.gpus if isinstance(step, Command) else 0


def _most_gpus(cell: Cell) -> int:
    return max(map(gpus_of, walk(cell.steps)), default=0)


def preparation(cells: Sequence[Cell]) -> list[Step]:
    """Return the steps that make something or lead up to a GPU step, and need no GPU."""
    later: set[str] = set()
    wanted = [cell.job.rocm.check for cell in cells if cell.job and cell.steps]
    for step in walk(step for cell in cells for step in cell.steps):
        if gpus_of(step) or any(need.key in later for need in step.prerequisites):
            later.add(step.key)
            wanted += [need for need in step.prerequisites if need.key not in later]
        elif step.outputs or isinstance(step, Download | Clone | Copy | Image):
            wanted.append(step)
    return list(walk(wanted))


def expected_gpus(parts: Iterable[Part]) -> list[Gpu]:
    """Return the GPUs that suites will have, since the steps that a port plans depend on them."""
    most: dict[str, int] = {}
    for part in parts:
        most[part.gfx] = max(part.gpus, most.get(part.gfx, 0))
    return [
        Gpu(index=index, gfx=gfx, render_node=Path(), identity=Path())
        for gfx, count in most.items()
        for index in range(count)
    ]


def _by_build(cells: Iterable[Cell]) -> list[list[Cell]]:
    groups: dict[object, list[Cell]] = {}
    for cell in cells:
        if job := cell.job:
            groups.setdefault((job.label, job.targets), []).append(cell)
    return list(groups.values())


def divide(cells: Iterable[Cell], lack: Lack, least: int = 1) -> tuple[list[Part], dict[str, str]]:
    """Return the parts, each after its build, and the reason for each cell that gets no GPU.

    A part that needs GPUs asks for `least` of them or more.
    """
    unplaced: dict[str, str] = {}
    named = Names().unused

    def parts(group: list[Cell]) -> Iterator[Part]:
        assert group[0].job
        label, plain = group[0].job.label, []
        build = named(f"build/{label}")
        yield Part(name=build, cells=[cell.id for cell in group])
        built = {step.key for step in preparation(group)}
        for cell in group:
            assert cell.job
            gfx, count = cell.job.gfx, _most_gpus(cell)
            count = count and max(count, least)
            if count and not (reason := lack(gfx, count)):
                yield Part(name=named(cell.id), cells=[cell.id], build=build, gfx=gfx, gpus=count)
            elif count:
                unplaced[cell.id] = reason
                plain.append(cell.id)
            # A clone may bring steps that are not known yet.
            elif cell.job.clone or any(step.key not in built for step in cell.steps):
                plain.append(cell.id)
        if plain:
            yield Part(name=named(f"{label}/cpu"), cells=plain, build=build)

    return [part for group in _by_build(cells) for part in parts(group)], unplaced


def divide_whole(cells: Iterable[Cell], lack: Lack) -> tuple[list[Part], dict[str, str]]:
    """Like `divide`, but each part builds for itself, on the machine that runs its suites.

    This is for builds outside containers, which hold their machine's paths and cannot be moved.
    A target with no GPU goes where another of its family does, since they share their archive.
    """
    unplaced: dict[str, str] = {}
    parts, named = [], Names().unused
    for group in _by_build(cells):
        jobs = [(cell.job, _most_gpus(cell)) for cell in group]
        placed = [(job, count) for job, count in jobs if job and count and not lack(job.gfx, count)]
        by_target: dict[str, list[str]] = {}
        for job, count in jobs:
            assert job
            if count and (reason := lack(job.gfx, count)):
                unplaced[job.id] = reason
            kin = [other.gfx for other, _ in placed if other.family == job.family]
            by_target.setdefault(job.gfx if job.gfx in kin else "".join(kin[:1]), []).append(job.id)
        for gfx, ids in by_target.items():
            most = max((count for job, count in placed if job.gfx == gfx), default=0)
            name = named("/".join([*ids[0].split("/")[:2], gfx or "cpu"]))
            parts.append(Part(name=name, cells=ids, gfx=gfx, gpus=most))
    return parts, unplaced


def into_shards(part: Part, count: int, divided: Collection[str]) -> list[Part]:
    """Return `count` parts for one. The first also has the cells that are not `divided`."""
    if not (ids := [id for id in part.cells if id in divided]):
        return [part]
    return [
        replace(
            part,
            name=f"{part.name}-{number}of{count}",
            cells=part.cells if number == 1 else ids,
            shard=f"{number}/{count}",
        )
        for number in range(1, count + 1)
    ]


@dataclass(frozen=True, kw_only=True)
class _PlannedJob(Job):
    folder: str

    @cached_property
    def workspace(self) -> Path:
        return self.settings.cache / "builds" / self.folder


def pinned(port: Port, workspaces: Mapping[str, str]) -> Port:
    """Return `port` with the plan's build folders, whose names would differ between machines."""

    def steps(suite: Suite, job: Job) -> Iterable[Step]:
        values = {field.name: getattr(job, field.name) for field in fields(job)}
        return suite.steps(_PlannedJob(**values, folder=workspaces.get(job.id, job.workspace.name)))

    suites = {name: replace(s, steps=partial(steps, s)) for name, s in port.suites.items()}
    return replace(port, suites=suites)
