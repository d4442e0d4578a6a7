"""Slurm, through sbatch, squeue, sinfo and scancel. None of them needs an accounting database."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rocmports.errors import BadInput, Infra, unknown
from rocmports.gpus import detection
from rocmports.system import files, stored

FORMAT = 1
NAME = "jobs.json"
FORGOTTEN = "ENDED"
"""Our state for a job that Slurm no longer lists."""
_NOT_INHERITED = (*detection.MASKS, "SLURM_JOB_GPUS", "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU")
"""What describes the submitter's own machine or job, and Slurm may not overwrite."""
_ENDINGS = {
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "got a node that did not start",
    "TIMEOUT": "reached its time limit; raise --time",
    "DEADLINE": "missed its deadline",
    "OUT_OF_MEMORY": "ran out of memory; raise --memory",
    "PREEMPTED": "was preempted",
    "CANCELLED": "was cancelled",
    "FAILED": "ended early",
    "COMPLETED": "left no result; check that the nodes share this folder",
    FORGOTTEN: "ended early",
}


def _call(*argv: str, script: str = "", env: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(argv, input=script, capture_output=True, text=True, env=env)
    except FileNotFoundError:
        raise Infra(f"{argv[0]} is not on PATH. Run this on the cluster's login node.") from None
    if not done.returncode:
        return done.stdout
    said = "; ".join(line.removeprefix(f"{argv[0]}: error: ") for line in done.stderr.splitlines())
    if argv[0] == "sbatch" and not re.search("Unable to contact|timed out|configuration s", said):
        raise BadInput(f"sbatch refused: {said}. Check --partition, --account and --sbatch-arg.")
    raise Infra(f"{argv[0]} failed: {said}. Check the cluster with sinfo.")


def _query(*argv: str) -> list[list[str]]:
    """Return the rows of a listing, whatever default filters the user has set."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SINFO_"))}
    return [line.split("|") for line in _call(*argv, "--noheader", env=env).splitlines()]


@dataclass(frozen=True)
class Site:
    """What the nodes of some partitions offer."""

    cores: int
    """Those of the smallest node."""
    resources: Mapping[str, int]
    """The most that one node has of each GRES, such as `gpu:mi300x`, and of `gpu`."""
    names: Mapping[str, str]
    """The user's name for the GRES of each target."""

    @staticmethod
    def read(partition: str | None, names: Mapping[str, str]) -> "Site":
        chosen = [f"--partition={partition}"] if partition else []
        if not (rows := _query("sinfo", "--Node", "--format=%c|%G", *chosen)):
            known = [row[0] for row in _query("sinfo", "--format=%R")]
            raise unknown("partition", partition or "", known)
        return Site(min(int(row[0]) for row in rows), resources(row[1] for row in rows), names)

    def gres(self, gfx: str) -> str:
        name = self.names.get(gfx, gfx)
        return name if ":" in name or name == "gpu" else f"gpu:{name}"

    def lack(self, gfx: str, count: int) -> str:
        gres = self.gres(gfx)
        if most := self.resources.get(gres):
            if count <= most:
                return ""
            return f"needs {count} of {gres}, and no node has more than {most}"
        if gfx in self.names:
            raise unknown("GRES", gres, self.resources)
        offered = ", ".join(self.resources) or "none"
        return f"no node has {gres} (they have {offered}); name its GRES with --gres {gfx}=TYPE"


def resources(nodes: Iterable[str]) -> dict[str, int]:
    """Return the most of each GRES on one node, from texts such as `gpu:mi300x:8(S:0-1)`."""
    most: dict[str, int] = {}
    for node in nodes:
        counts: dict[str, int] = {}
        for item in re.sub(r"\(.*?\)", "", node).split(","):
            if match := re.fullmatch(r"(([^:]+)(?::[^:]+)?):([0-9]{1,9})", item.strip()):
                for name in {match[1], match[2]}:
                    counts[name] = counts.get(name, 0) + int(match[3])
        most |= {name: max(count, most.get(name, 0)) for name, count in counts.items()}
    return dict(sorted(most.items()))


@dataclass(frozen=True)
class Ending:
    """Why a job left no result, as far as the scheduler knows."""

    reason: str
    log: str = ""
    is_infra: bool = False
    """The machine caused the job's failures, and not the code."""


@dataclass
class Job:
    id: str
    state: str = "PENDING"
    where: str = ""
    """Its node, or why it waits."""

    @property
    def over(self) -> bool:
        return self.state in _ENDINGS


@dataclass
class SlurmJobs:
    """The jobs of one plan, by part, as kept in its folder."""

    folder: Path
    by_part: dict[str, Job] = field(default_factory=dict)
    asked: dict[str, list[str]] = field(default_factory=dict)
    """The scheduler's flags, for the next submission."""

    @staticmethod
    def load(folder: Path) -> "SlurmJobs":
        if not (folder / NAME).exists():
            return SlurmJobs(folder)
        with stored.reading(folder / NAME, "list of jobs", FORMAT, "Remove it.") as document:
            jobs = stored.typed(document.get("jobs"), dict[str, Job])
            asked = stored.typed(document.get("asked"), dict[str, list[str]])
            if not all(job.id.isdecimal() for job in jobs.values()):  # They go to scancel.
                raise ValueError("a job's id is not a number")
        return SlurmJobs(folder, jobs, asked)

    def save(self) -> None:
        jobs = {name: asdict(job) for name, job in self.by_part.items()}
        files.write_json(self.folder / NAME, {"version": FORMAT, "jobs": jobs, "asked": self.asked})

    @property
    def active(self) -> dict[str, Job]:
        return {name: job for name, job in self.by_part.items() if not job.over}

    def log(self, part: str) -> Path:
        return self.folder / "slurm" / f"{part}.log"

    def submit(
        self, part: str, flags: Sequence[str], command: Sequence[str], env: Mapping[str, str]
    ) -> None:
        self.log(part).parent.mkdir(exist_ok=True)
        self.log(part).unlink(missing_ok=True)
        log = str(self.log(part)).replace("%", "%%")
        # An interrupt waits until the job is on record, or nothing could cancel it.
        held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            said = _call(
                *("sbatch", f"--output={log}", *flags, "--parsable", f"--job-name={part}"),
                script=f"#!/bin/sh\nexec {shlex.join(command)}\n",
                env={name: value for name, value in env.items() if name not in _NOT_INHERITED},
            )
            if not (number := re.search(r"^([0-9]+)(;.*)?$", said, re.M)):
                raise Infra(f"sbatch printed no job id: {said!r}. Check --sbatch-arg.")
            self.by_part[part] = Job(number[1])
            self.save()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, held)

    def refresh(self) -> list[str]:
        """Update the states, which Slurm forgets within minutes. Return the parts that changed."""
        if not (active := self.active):
            return []
        argv = "squeue", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i|%T|%N|%r|%j"
        listed = {(row[0], row[-1]): row for row in _query(*argv)}
        moved = []
        for name, job in active.items():
            state, node, reason = listed.get((job.id, name), ["", FORGOTTEN, job.where, ""])[1:4]
            if state != job.state:
                moved.append(name)
            waits_for = reason if state == "PENDING" and reason != "None" else ""
            job.state, job.where = state, node or waits_for
        if moved:
            self.save()
        return moved

    def cancel(self, parts: Iterable[str]) -> None:
        if ids := [self.by_part[name].id for name in parts if name in self.by_part]:
            _call("scancel", "--quiet", *ids)

    def endings(self) -> dict[str, Ending]:
        """Return, for each part, what to say if its results are missing."""
        return {
            name: Ending(
                f"Slurm job {job.id} ({name}) {_ENDINGS.get(job.state, f'is {job.state.lower()}')}",
                str(self.log(name).relative_to(self.folder)) if self.log(name).exists() else "",
                is_infra=job.state == "OUT_OF_MEMORY",
            )
            for name, job in self.by_part.items()
        }


def inside_job() -> bool:
    return "SLURM_JOB_ID" in os.environ


def allocation() -> dict[str, list[str]]:
    """Return this job's cores and memory as settings. A node shows all of its own to any job."""
    cores, each = os.environ.get("SLURM_CPUS_ON_NODE", ""), os.environ.get("SLURM_MEM_PER_CPU", "")
    memory = os.environ.get("SLURM_MEM_PER_NODE", "")
    if cores.isdecimal() and each.isdecimal():
        memory = str(int(cores) * int(each))
    found = {"jobs": (cores, ""), "memory": (memory, "M")}
    return {name: [n + unit] for name, (n, unit) in found.items() if n.isdecimal() and int(n)}


def granted(found: Sequence[detection.Gpu]) -> list[detection.Gpu]:
    """Return those of `found` that this job may use, even where the site sets no mask."""
    if not (numbers := re.findall(r"[0-9]+", os.environ.get("SLURM_JOB_GPUS", ""))):
        return []
    confined_by_cgroup = len(detection.installed()) <= len(numbers)
    if detection.MASKS[0] in os.environ or confined_by_cgroup:
        return list(found)
    return [gpu for gpu in found if str(gpu.index) in numbers]
