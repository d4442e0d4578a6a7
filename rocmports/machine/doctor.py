"""The task `doctor`: checks the engine, GPUs, disk, memory and network of this machine."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace

import psutil

from rocmports.config.settings import Settings
from rocmports.engines import executors
from rocmports.engines.base import Engine
from rocmports.engines.oci import Oci
from rocmports.errors import BadInput, Error
from rocmports.fetch import release_index
from rocmports.fetch.network import Network, host_of
from rocmports.gpus import detection, hip_info, kinds
from rocmports.gpus.detection import Gpu, Machine
from rocmports.machine import diagnosis
from rocmports.machine.diagnosis import Check, Status
from rocmports.plan import channels, planner
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port, Suite
from rocmports.plan.release_choice import choose_release, first_release
from rocmports.plan.steps import Download, Image
from rocmports.rocm import releases, targets
from rocmports.run import unrecorded
from rocmports.run.selection import Selection
from rocmports.scheduler import preflight
from rocmports.scheduler.runner import Observer
from rocmports.system import files, visual_studio
from rocmports.system.operating import native
from rocmports.system.secrets import PROXY_VARIABLES
from rocmports.text import hide_credentials, size

LITTLE_MEMORY = 4 << 30
_KERNEL = Port(
    id="doctor",
    offer=lambda release: Offer(prebuilt="a test kernel"),
    suites={
        "kernel": Suite(lambda job: [job.command("kernel", *job.rocm.idle_command, gpus=job.gpus)])
    },
)


def _problem(name: str, status: Status, error: Error) -> Check:
    """Split one of our messages into its cause and its remedy."""
    detail, _, remedy = hide_credentials(str(error)).partition(". ")
    return Check(name, status, detail, remedy)


def checks(settings: Settings, observer: Observer) -> Iterator[Check]:
    if settings.system != native.NAME:
        raise BadInput(f"doctor looks at this machine, which runs {native.NAME}. Leave out --os.")
    engine, check = _engine(settings)
    yield check
    if native.NAME == "windows":
        yield from diagnosis.windows_setup(first_release(settings).version)
    if not engine and check.status == "ok":
        yield from diagnosis.host_setup()
    if isinstance(engine, Oci) and not engine.podman:
        yield from diagnosis.docker_setup(engine.info, settings)
    yield from _gpus(settings, engine, observer)
    yield _disk(settings, engine)
    yield _memory()
    yield _proxy()
    yield from _channels(settings)


def _engine(settings: Settings) -> tuple[Engine | None, Check]:
    if native.NAME == "windows":
        first_release(settings)  # It refuses containers.
    if native.NAME == "windows" or settings.engine == "host" or settings.rocm_path:
        return None, Check("engine", "ok", "the host")
    try:
        engine = executors.choose(settings)
    except Error as error:
        return None, _docker_problem() or _problem("engine", "failed", error)
    return engine, Check("engine", "ok", engine.name)


def _docker_problem() -> Check | None:
    """The Engine API tells a daemon that is closed to this user from one that is not there."""
    import docker

    try:
        docker.from_env(timeout=5).close()
    except docker.errors.DockerException as error:
        if "Permission" in str(error):
            remedy = "Join the group docker and log in again, or use rootless Podman."
            return Check("engine", "failed", "Docker runs, but you may not use it", remedy)
    return None


def _driver(absent: Status) -> Check:
    if native.NAME == "windows":
        if hip_info.has_driver():
            return Check("driver", "ok", "AMD's, with its HIP runtime")
        return Check("driver", absent, "System32 has no HIP runtime", "Install AMD's driver.")
    if installed := detection.installed():
        return Check("driver", "ok", "WSL's dxg" if installed[0].wsl else "amdgpu, with KFD")
    remedy = "Load amdgpu (`sudo modprobe amdgpu`); in a container, pass /dev/kfd and /dev/dri."
    return Check("driver", absent, "the kernel shows no AMD GPU", remedy)


def _gpus(settings: Settings, engine: Engine | None, observer: Observer) -> Iterator[Check]:
    if settings.gpu_policy in ("emulated", "virtual"):  # These checks are of real GPUs.
        settings = settings.but(gpu_policy=None)
    absent: Status = "failed" if settings.gpu_policy == "required" else "warning"
    found, machine = detection.visible(settings), kinds.machine(settings)
    yield _driver(absent)
    yield _listed(found, machine, absent)
    if not machine.gpus:
        for name in ("permissions", "kernel"):
            yield Check(name, "warning", "not tried, as there is no GPU to use")
        return
    devices = sorted({path for gpu in found for path in gpu.devices})
    for_groups = any(map(diagnosis.is_only_for_a_group, devices))
    if closed := [path for path in devices if not os.access(path, os.R_OK | os.W_OK)]:
        rootful = isinstance(engine, Oci) and not engine.rootless
        yield diagnosis.closed_device(closed[0], engine_adds_groups=rootful)
    elif isinstance(engine, Oci) and engine.podman and engine.lost_groups and for_groups:
        yield _problem("permissions", "warning", Error(engine.lost_groups))
    elif devices:
        yield Check("permissions", "ok", f"all {len(devices)} device files can be opened")
    known = [gpu.gfx for gpu in machine.gpus if gpu.gfx in targets.TARGETS]
    if settings.gfx or known:
        yield _kernel(settings.but(gfx=settings.gfx or known), engine, observer)
    elif detection.unknown_targets(found):
        yield Check("kernel", "warning", "not tried, as no release serves this machine's GPU")
    else:
        yield Check("kernel", "warning", "not tried, as the target is unknown", "Pass --gfx.")


def _listed(found: Sequence[Gpu], machine: Machine, absent: Status) -> Check:
    if wrong := detection.wrong_override(found):
        return Check("gpus", "failed", wrong, f"Unset {detection.OVERRIDE}.")
    if not machine.gpus:
        remedy = "GPU suites are emulated or not run. Check the driver, the masks and --gpu-policy."
        return Check("gpus", absent, machine.obstacle, remedy)
    listed = ", ".join(f"{gpu.index}: {gpu.description}" for gpu in found)
    if unknown := detection.unknown_targets(found):
        problem = _problem("gpus", "warning", Error(" ".join(unknown)))
        return replace(problem, detail=f"{listed}; {problem.detail}")
    return Check("gpus", "ok", listed)


def _kernel(settings: Settings, engine: Engine | None, observer: Observer) -> Check:
    try:
        request = Selection(ports=[_KERNEL], settings=settings).request()
        plan = planner.plan(request)
        if not (tried := [cell.id for cell in plan.cells if cell.job and cell.job.gpus]):
            reason = plan.cells[0].unsupported or "no GPU has that target"
            return Check(
                "kernel", "warning", f"not tried: {reason}", "Pass another --rocm or --gfx."
            )
        remedy = f"Run `rocm-ports whisper.image --rocm {plan.cells[0].release.name}` once."
        if not all(engine and engine.has(s) for s in plan.steps if isinstance(s, Image)):
            return Check("kernel", "warning", "not tried, as ROCm's image is not built", remedy)
        downloads = (step.path for step in plan.steps if isinstance(step, Download))
        if native.NAME == "windows" and not all(path.exists() for path in downloads):
            return Check("kernel", "warning", "not tried, as ROCm is not downloaded", remedy)
        if native.NAME == "windows" and visual_studio.lacking(with_cmake=False):
            return Check("kernel", "warning", "not tried, as it cannot be compiled")
        with unrecorded.scratch_runner(request, plan, observer) as runner:
            unrecorded.complete(runner, plan.steps)
    except Error as error:
        if isinstance(engine, Oci) and engine.lost_groups and engine.lost_groups in str(error):
            return _problem("kernel", "failed", error)
        remedy = "Check that the driver suits this ROCm."
        if native.NAME == "linux":
            remedy += " `sudo dmesg | grep amdgpu` has its messages."
        return Check(
            "kernel", "failed", str(error).replace(" Run `rocm-ports doctor`.", ""), remedy
        )
    names = sorted({id.split("/")[2] for id in tried})
    return Check("kernel", "ok", f"a test kernel gave the right result on every {', '.join(names)}")


def _disk(settings: Settings, engine: Engine | None) -> Check:
    try:
        preflight.disk(settings, engine)
    except Error as error:
        return _problem("disk", "failed", error)
    return Check("disk", "ok", f"{size(files.free_space(settings.cache))} free for the cache")


def _memory() -> Check:
    available = psutil.virtual_memory().available
    if available >= LITTLE_MEMORY:
        return Check("memory", "ok", f"{size(available)} available")
    remedy = "Source builds need about 2 GiB a job: free some, or pass --memory."
    return Check("memory", "warning", f"only {size(available)} available", remedy)


def _proxy() -> Check:
    proxies = {name: os.environ[name] for name in PROXY_VARIABLES if os.environ.get(name)}
    detail = ", ".join(
        f"{name}={host_of(value) or host_of('//' + value)}" for name, value in proxies.items()
    )
    if shutil.which("apt-get") and "HTTP_PROXY" in proxies and "http_proxy" not in proxies:
        return Check("proxy", "warning", detail, "apt reads only lower case: set http_proxy too.")
    return Check("proxy", "ok", detail or "none is set")


def _channels(settings: Settings) -> Iterator[Check]:
    """Try each channel's server. One that is down is a warning, unless --rocm needs it."""
    if settings.offline:
        yield Check("channels", "ok", "not asked, because of --offline")
        return
    rows = releases.table(settings.sections)
    settings = release_index.pinned(settings, None)
    named = [choose_release(name, settings, rows) for name in settings.rocm]
    network = Network(settings, named)
    usual = [first_release(settings)] if native.NAME == "windows" else rows.values()
    chosen = [row for row in named or usual if not row.supplied_by_user]
    suites = [suite for row in chosen for suite in channels.debian_suites_in_name(row.base)]
    network = network.following_host_apt(list(dict.fromkeys(suites)))
    system = settings.system
    addresses = (channels.address(row, targets.members(row.gfx)[:1], system) for row in chosen)
    urls = {host_of(network.mirrored(url)): url for url in addresses}
    silent = network.silent(urls.values())
    for host, url in urls.items():
        if url in silent:
            yield _problem("channels", "failed" if settings.rocm else "warning", silent[url])
        else:
            yield Check("channels", "ok", f"{host} answers")
    if not urls:
        yield Check("channels", "ok", "this ROCm needs no server")
