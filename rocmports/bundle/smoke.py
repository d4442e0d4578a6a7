"""The port behind `bundle.smoke`: does an archive load with no ROCm, and does it use a GPU?"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.bundle.contents import manifest, policy
from rocmports.bundle.make import TIME_LIMIT, UNVERSIONED
from rocmports.bundle.unpacking import command_in, unpack_users_archive
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Unsupported
from rocmports.gpus import kinds
from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port, Suite
from rocmports.plan.steps import Arg, Command, Output, Step
from rocmports.plan.virtual_gpus import on_emulated_gpus, with_compiler
from rocmports.results.model import Case, Verdict

SCRIPT = Path(__file__).with_name("smoke.sh")
_NO_GPU = ", with no GPU. If the command needs one, pass --gpu-policy emulated"


def smoke_port(settings: Settings, archive: Path, command: Sequence[str]) -> tuple[Port, Settings]:
    """The release, whose base image is used, and the target come from the manifest."""
    if not archive.is_file():
        raise BadInput(f"{archive} is not an archive. Name the tar.gz, tar.zst or zip.")
    described = manifest.of_archive(archive)
    if described and Settings.rocm not in settings and described.release != UNVERSIONED:
        settings = settings.but(rocm=described.release)
    if described and not settings.gfx:
        own, covered = kinds.machine(settings).default_gfx, described.targets
        settings = settings.but(gfx=own if own in covered else covered[:1])
    programs = described.programs if described else ()
    unpacked = unpack_users_archive(settings, archive, described.system if described else "")
    folder = unpacked.outputs[0]

    def step(job: Job, name: str, argv: Sequence[Arg]) -> Command:
        return Command(
            name=f"{job.label}/{name}",
            argv=argv,
            image=None if job.rocm.on_host else job.rocm.base,
            env=dict(settings.env),
            needs=(unpacked,),
            timeout=settings.timeout or TIME_LIMIT,
            failure_statuses=range(1, 129),
            read=_read_run,
        )

    def loads(job: Job) -> list[Step]:
        return [unpacked, replace(step(job, "load", ["sh", SCRIPT]), cwd=folder, read=read_loads)]

    def runs(job: Job) -> list[Step]:
        # This step sees no GPU, so it would fail a correct program that needs one.
        if settings.gpu_policy != "virtual" and kinds.machine(settings).matching(job.gfx):
            raise Unsupported("not needed, since runs-on-gpu runs this command")
        run = step(job, "run", command_in(folder, programs, command))
        return [unpacked, replace(run, read=partial(_read_run, advice=_NO_GPU))]

    def on_gpu(job: Job) -> list[Step]:
        if not command and not programs:
            raise Unsupported("the archive names no program; give a command after --")
        if settings.gpu_policy == "virtual":
            raise Unsupported("to rehearse an archive, run `rocm-ports rehearse ARCHIVE`")
        run = step(job, f"{job.gfx}/run on the GPU", command_in(folder, programs, command))
        run = replace(run, gpus=1, gfx=job.gfx)
        if job.emulated:
            compiler = run.image and with_compiler(run.image)
            run = on_emulated_gpus(run, job.rocm, [job.gfx], compiler=compiler)
        return [unpacked, run]

    suites = {"loads": Suite(loads), **({"runs": Suite(runs)} if command else {})}
    suites["runs-on-gpu"] = Suite(on_gpu, gpu=True)
    return Port(id="smoke", suites=suites, offer=lambda _: Offer(prebuilt=archive.name)), settings


def read_loads(output: Output) -> Verdict:
    """Return a case for each file. Only the system's libraries may be outside the bundle."""
    cases = []
    for section in re.split(r"(?m)^== ", output.printed)[1:]:
        name, *lines = section.splitlines()
        # A plugin may use the symbols of its program, which is not there when it is loaded alone.
        excused = name.startswith("libexec/") and "undefined symbol" in section
        faults = [line.strip() for line in lines if _is_fault(line, excused)]
        cases.append(Case(name, "failed" if faults else "passed", message="\n".join(faults)))
    return Verdict(cases=cases)


def _read_run(output: Output, advice: str = "") -> Verdict:
    message = f"exited with status {output.status}{advice}" if output.status else ""
    return Verdict(cases=[Case("run", "failed" if output.status else "passed", message=message)])


def _is_fault(line: str, excused: bool) -> bool:
    if outside := re.match(r"\s*(\S+) => (/.*) \(0x", line):
        return policy.stem(Path(outside[1]).name) not in policy.SYSTEM and "/bundle/./" not in line
    if re.search(r"not found|cannot be preloaded|error while loading", line):
        return True
    return not excused and bool(re.search(r"^failed: |undefined symbol", line))
