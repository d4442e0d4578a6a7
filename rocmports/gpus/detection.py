"""This machine's GPUs, from the kernel's KFD topology, which needs no ROCm, or from hipInfo."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.binary.matching import GENERIC
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.gpus import device_ids, hip_info
from rocmports.rocm.targets import NATIVE, TARGETS, advice_for_unknown, members
from rocmports.system.operating import native

MASKS = (
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
)
MOST_GPUS = 64
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
MASK = "HIP_VISIBLE_DEVICES" if native.NAME == "windows" else "ROCR_VISIBLE_DEVICES"
"""The mask that the lowest layer of this system's runtime reads."""


@dataclass(frozen=True, kw_only=True)
class Gpu:
    index: int
    """Its number in `MASK` and --devices."""
    gfx: str
    """The target that it presents. Empty if the kernel does not tell, as under WSL."""
    render_node: Path
    """Its device file. Windows has none, and there it is `identity`."""
    identity: Path
    """A file that every user can open and that stands for this GPU alone; leases lock it."""
    integrated: bool = False
    uuid: str = ""
    override: str = ""
    """The HSA_OVERRIDE_GFX_VERSION that applies to it."""
    overridden_gfx: str = ""
    """Its real target, if `override` makes it present another."""
    virtual: bool = False

    @property
    def crosses_generations(self) -> bool:
        """Whether it presents a target whose instructions it cannot run."""
        return bool(self.overridden_gfx) and _generation(self.overridden_gfx) != _generation(
            self.gfx
        )

    @property
    def description(self) -> str:
        if self.overridden_gfx:
            return f"{self.overridden_gfx}, shown as {self.gfx} by {OVERRIDE}={self.override}"
        return self.gfx or "unknown"

    @property
    def wsl(self) -> bool:
        return self.render_node.name == "dxg"

    @property
    def devices(self) -> tuple[Path, ...]:
        if native.NAME == "windows":
            return ()
        return (self.render_node,) if self.wsl else (_dev() / "kfd", self.render_node)


def _generation(gfx: str) -> str:
    """Return the major version. gfx9 spans several generations, which its generic targets tell."""
    if not gfx.startswith("gfx9"):
        return gfx[:-2]
    return next((name for name, covered in GENERIC.items() if gfx in covered), gfx)


def _dev() -> Path:
    return Path(os.environ.get("ROCMPORTS_DEV") or "/dev")


def stand_ins() -> bool:
    """Tell whether the GPUs are described by something other than the kernel."""
    return bool(os.environ.get("ROCMPORTS_SYSFS") or os.environ.get("ROCMPORTS_DEV"))


def _name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def _read(node: Path) -> Gpu | None:
    try:
        text = (node / "properties").read_text(errors="replace")
    except OSError:  # A container or a job's cgroup hides this node.
        return None
    facts = {key: int(value) for key, value in re.findall(r"^(\w+) +(\d+)\s*$", text, re.M)}
    if not facts.get("drm_render_minor"):  # It is a CPU.
        return None
    if number := facts.get("gfx_target_version"):
        gfx = _name(number // 10000, number // 100 % 100, number % 100)
    else:
        gfx = device_ids.target_of(facts.get("device_id", 0))
    return Gpu(
        index=0,
        gfx=gfx,
        render_node=_dev() / "dri" / f"renderD{facts['drm_render_minor']}",
        identity=node / "properties",
        integrated=bool(facts.get("cpu_cores_count"))
        or (gfx in TARGETS and TARGETS[gfx].integrated),
        uuid=f"GPU-{facts['unique_id']:016x}" if facts.get("unique_id") else "",
    )


def _reachable(gpu: Gpu) -> bool:
    """Tell whether the runtime would count it. A container can add a missing group."""
    try:
        os.close(os.open(gpu.render_node, os.O_RDONLY))
    except OSError as error:
        return error.errno == errno.EACCES
    return True


def _presented(gpu: Gpu, node: str, env: Mapping[str, str]) -> Gpu:
    if not (text := env.get(f"{OVERRIDE}_{node}") or env.get(OVERRIDE)):
        return gpu
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,2}){2}", text):
        raise BadInput(f"{OVERRIDE} is {text!r}. Give three numbers, such as 10.3.0, or unset it.")
    gfx = _name(*map(int, text.split(".")))
    return replace(gpu, gfx=gfx, override=text, overridden_gfx="" if gfx == gpu.gfx else gpu.gfx)


def _on_windows(settings: Settings) -> list[Gpu]:
    """With no hipInfo to ask, the one target that --gfx names is taken to be the GPUs'.

    They are those of --devices, or else the first. The test kernel finds out if that is wrong.
    """
    named = [gfx for name in settings.gfx if name != NATIVE for gfx in members(name)]
    if program := hip_info.find(settings):
        devices = hip_info.ask(program, MASKS)
    else:
        count = 1 + max((span[-1] for span in settings.devices), default=0)
        is_told = len(named) == 1 and count <= MOST_GPUS and hip_info.has_driver()
        devices = [hip_info.Device(named[0])] * count if is_told else []
    places = (hip_info.lease_file(index) for index in range(len(devices)))
    return [
        Gpu(index=index, gfx=each.gfx, render_node=path, identity=path, integrated=each.integrated)
        for index, (each, path) in enumerate(zip(devices, places, strict=True))
    ]


def installed(settings: Settings | None = None) -> list[Gpu]:
    """Return every GPU that the runtime would number, before any mask applies."""
    if native.NAME == "windows":
        return _on_windows(settings or Settings())
    nodes = Path(os.environ.get("ROCMPORTS_SYSFS") or "/sys", "class/kfd/kfd/topology/nodes")
    ordered = sorted(nodes.glob("[0-9]*"), key=lambda node: (len(node.name), node.name))
    env = {**os.environ, **dict(settings.env if settings else ())}
    found = [_presented(gpu, node.name, env) for node in ordered if (gpu := _read(node))]
    if not found and (dxg := _dev() / "dxg").exists():
        return [Gpu(index=0, gfx="", render_node=dxg, identity=dxg)]
    found = list(filter(_reachable, found)) or found
    return [replace(gpu, index=index) for index, gpu in enumerate(found)]


def _named(word: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """Return the GPU that a mask's word means: its place in `gpus`, or the start of its UUID."""
    if re.fullmatch(r"[0-9]{1,9}", word):
        return gpus[int(word)] if int(word) < len(gpus) else None
    if not re.fullmatch(r"gpu-[0-9a-f]+", word):
        return None
    found = [gpu for gpu in gpus if gpu.uuid.lower().startswith(word)]
    return found[0] if len(found) == 1 else None


def _masked(gpus: list[Gpu], variable: str) -> list[Gpu]:
    if variable not in os.environ:
        return gpus
    found: list[Gpu] = []
    for word in os.environ[variable].lower().replace(" ", "").split(","):
        gpu = _named(word, gpus)
        if gpu is None or gpu in found:  # The runtime stops here too.
            break
        found.append(gpu)
    return found


def visible(settings: Settings) -> list[Gpu]:
    """Return the GPUs that the user's masks and --devices leave. HIP counts within ROCr's mask."""
    found = everything = installed(settings)
    for mask in dict.fromkeys([MASK, "HIP_VISIBLE_DEVICES"]):
        found = _masked(found, mask)
    if not settings.devices:
        return found
    if (last := max(span[-1] for span in settings.devices)) >= len(everything):
        raise BadInput(
            f"--devices names GPU {last}, but this machine has {len(everything)}. "
            "`rocm-ports rocm.gpus` lists them."
        )
    return [gpu for gpu in found if any(gpu.index in span for span in settings.devices)]


def default_gfx(gpus: Sequence[Gpu]) -> str | None:
    """Return the first discrete card's target, or else an integrated GPU's."""
    ordered = sorted(gpus, key=lambda gpu: gpu.integrated)
    names = (gpu.overridden_gfx if gpu.crosses_generations else gpu.gfx for gpu in ordered)
    return next((gfx for gfx in names if gfx in TARGETS), None)


def with_native_targets(settings: Settings) -> Settings:
    """Return `settings` with the targets of this machine's GPUs in place of `--gfx native`."""
    if NATIVE not in settings.gfx:
        return settings
    gpus = visible(settings)
    if not (own := [gfx for gpu in gpus if (gfx := default_gfx([gpu]))]):
        absent = "the kernel does not name the target." if gpus else "this machine has no AMD GPU."
        cause = next(iter(unknown_targets(gpus)), absent)
        raise BadInput(f"--gfx native: {cause} Name a target such as gfx1100.")
    named = (gfx for name in settings.gfx for gfx in (own if name == NATIVE else [name]))
    return settings.but(gfx=list(dict.fromkeys(named)))


def unknown_targets(gpus: Sequence[Gpu]) -> list[str]:
    """Return a cause and a remedy for each target of `gpus` that is not in the table."""
    names = dict.fromkeys(gpu.gfx for gpu in gpus if gpu.gfx and gpu.gfx not in TARGETS)
    return [
        f"this machine has a {gfx}, which no known ROCm release serves. {advice_for_unknown(gfx)}"
        for gfx in names
    ]


def overrides(gpus: Sequence[Gpu]) -> list[str]:
    """Return a sentence on each GPU that presents another target than its own."""
    return [f"GPU {gpu.index} is a {gpu.description}." for gpu in gpus if gpu.overridden_gfx]


def wrong_override(gpus: Sequence[Gpu]) -> str:
    """Say if the override spoils a card, or every GPU. An integrated one beside a card may go."""
    cards = [gpu for gpu in gpus if not gpu.integrated] or gpus
    for gpu in cards:
        if gpu.crosses_generations:
            return f"GPU {gpu.index} is a {gpu.description}, and cannot run that generation's code"
    return ""


@dataclass(frozen=True)
class Machine:
    """The GPUs that a run may use, and why there are none if so."""

    gpus: Sequence[Gpu] = ()
    default_gfx: str | None = None
    obstacle: str = "this machine has no AMD GPU"
    is_provisional: bool = False
    """Its GPUs are not known yet: the tool that lists them comes with ROCm, or it is a cluster."""

    def matching(self, gfx: str) -> list[Gpu]:
        """An override can make an integrated GPU present a card's target. The card comes first."""
        found = [gpu for gpu in self.gpus if gpu.gfx in (gfx, "")]
        return [gpu for gpu in found if not gpu.integrated] or found

    def lack(self, gfx: str, count: int) -> str:
        """Return why `count` GPUs of this target cannot be had, or nothing if they can."""
        if not self.gpus:
            return self.obstacle
        found = len(self.matching(gfx))
        if found >= count:
            return ""
        lack = f"needs {count} {gfx} GPU(s), and {found} can be used here"
        others = "; ".join(dict.fromkeys(gpu.description for gpu in self.gpus))
        return lack if found else f"{lack}; this machine has {others}"
