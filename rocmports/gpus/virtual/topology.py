"""Writes the /dev and /sys of a machine whose GPUs are virtual.

The library sends the driver's paths into this folder. Devices are empty plain files, and links
are relative, so the folder works wherever it is mounted.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rocmports.errors import BadInput, unknown
from rocmports.rocm.targets import TARGETS

MAX_GPUS = 64
"""The size of the library's table of GPUs."""


class Card(NamedTuple):
    """A product of one target. The figures are plausible, and may steer the choice of kernels."""

    pci_device: int
    """Up to gfx10, the runtime takes the target from this number if it knows the number."""
    family: int
    """The amdgpu driver's number for the family, which only the layout of images depends on.
    gfx1033 and gfx1035 have their relatives' number: Debian's runtime asserts on their own."""
    compute_units: int
    gibibytes: int


_UNLISTED = 0xFFF0  # No product has this PCI number, so the runtime reads the target's version.
CARDS = {
    "gfx803": Card(0x67DF, 130, 36, 8),
    "gfx900": Card(0x687F, 141, 64, 8),
    "gfx906": Card(0x66A1, 141, 60, 32),
    "gfx908": Card(0x738C, 141, 120, 32),
    "gfx90a": Card(0x740F, 141, 104, 64),
    "gfx90c": Card(0x1636, 142, 8, 8),
    "gfx942": Card(0x74A1, 141, 304, 192),
    "gfx950": Card(0x75A0, 141, 256, 288),
    "gfx1010": Card(0x731F, 143, 40, 8),
    "gfx1011": Card(0x7360, 143, 40, 8),
    "gfx1012": Card(0x7340, 143, 24, 8),
    "gfx1030": Card(0x73BF, 143, 80, 16),
    "gfx1031": Card(0x73DF, 143, 40, 12),
    "gfx1032": Card(0x73FF, 143, 32, 8),
    "gfx1033": Card(0x163F, 143, 8, 8),
    "gfx1034": Card(0x743F, 143, 16, 4),
    "gfx1035": Card(0x1681, 143, 12, 8),
    "gfx1036": Card(0x164E, 149, 2, 8),
    "gfx1100": Card(0x744C, 145, 96, 24),
    "gfx1101": Card(0x747E, 145, 60, 16),
    "gfx1102": Card(0x7480, 145, 32, 8),
    "gfx1103": Card(0x15BF, 148, 12, 8),
    "gfx1150": Card(0x150E, 150, 16, 16),
    "gfx1151": Card(0x1586, 150, 40, 32),
    "gfx1152": Card(0x1114, 150, 8, 8),
    "gfx1153": Card(_UNLISTED, 150, 4, 8),
    "gfx1200": Card(0x7590, 152, 32, 16),
    "gfx1201": Card(0x7550, 152, 64, 16),
    "gfx1250": Card(_UNLISTED, 152, 256, 192),
}

# Bits of a node's `capability`. Only with DEBUG_FIRMWARE does the runtime hand over its list of
# loaded code objects.
_DOORBELL_2, _REVISION_1, _SRAM_ECC, _DEBUG_FIRMWARE = 2 << 12, 1 << 22, 1 << 26, 1 << 29
_WITH_SRAM_ECC = ("gfx906", "gfx908", "gfx90a", "gfx942", "gfx950")
_TOPOLOGY = "sys/devices/virtual/kfd/kfd/topology"
_FIRST_GPU_ID, _FIRST_RENDER_MINOR = 1000, 128


def write(folder: Path, targets: Sequence[str]) -> None:
    """Make a machine with one GPU for each item of `targets`, in a new or empty folder."""
    for target in targets:
        if target not in CARDS:
            raise unknown("GPU target", target, CARDS)
    if len(targets) > MAX_GPUS:
        raise BadInput(f"A virtual machine holds at most {MAX_GPUS} GPUs. Ask for fewer.")
    _text(folder / "dev/kfd", "")
    _text(folder / "sys/module/amdgpu/initstate", "live\n")
    _text(folder / _TOPOLOGY / "generation_id", "1\n")
    _properties(
        folder / _TOPOLOGY / "system_properties", platform_oem=0, platform_id=0, platform_rev=0
    )
    _link(folder / "sys/class/kfd/kfd", "../../devices/virtual/kfd/kfd")
    _processor(folder / _TOPOLOGY / "nodes/0", len(targets))
    for index, target in enumerate(targets):
        _gpu(folder / _TOPOLOGY / "nodes", index, target)
        _pci_device(folder, index, CARDS[target])
    _text(folder / "gpus", "".join(_line(index, target) for index, target in enumerate(targets)))
    _open_to_all(folder)


def _line(index: int, target: str) -> str:
    """Return what the library must know of a GPU; c/machine.c reads it."""
    card = CARDS[target]
    fields = (
        target,
        _FIRST_GPU_ID + index,
        _FIRST_RENDER_MINOR + index,
        card.pci_device,
        card.family,
        int(TARGETS[target].integrated),
        card.gibibytes << 30,
    )
    return " ".join(map(str, fields)) + "\n"


def _processor(node: Path, gpu_count: int) -> None:
    _text(node / "gpu_id", "0\n")
    _text(node / "name", "\n")
    _properties(
        node / "properties",
        cpu_cores_count=os.cpu_count() or 1,
        simd_count=0,
        mem_banks_count=1,
        caches_count=0,
        io_links_count=gpu_count,
        cpu_core_id_base=_first_apic_id(),
        gfx_target_version=0,
        drm_render_minor=0,
        location_id=0,
        domain=0,
        hive_id=0,
        max_engine_clk_ccompute=3000,
    )
    _properties(
        node / "mem_banks/0/properties",
        heap_type=0,
        size_in_bytes=64 << 30,
        flags=0,
        width=64,
        mem_clk_max=3200,
    )


def _first_apic_id() -> int:
    """Return the number by which the runtime finds the processor in the real /proc/cpuinfo."""
    with Path("/proc/cpuinfo").open() as lines:
        return next((int(line.split(":")[1]) for line in lines if line.startswith("apicid")), 0)


def _gpu(nodes: Path, index: int, target: str) -> None:
    card, number = CARDS[target], index + 1
    node = nodes / str(number)
    major, minor, stepping = int(target[3:-2]), int(target[-2], 16), int(target[-1], 16)
    wide = major < 10  # Waves have 64 lanes before RDNA, and 32 since.
    simds_per_unit = 4 if wide else 2
    arrays = min(4, card.compute_units)
    first_simd = 0x80001000 + 0x1000 * index
    capability = _DOORBELL_2 | _DEBUG_FIRMWARE
    if target in _WITH_SRAM_ECC:
        capability |= _SRAM_ECC
    if target == "gfx1250":  # The runtime takes revision 0 for another target, gfx1250-strict.
        capability |= _REVISION_1
    _text(node / "gpu_id", f"{_FIRST_GPU_ID + index}\n")
    _text(node / "name", f"{target}\n")
    _properties(
        node / "properties",
        cpu_cores_count=0,
        simd_count=card.compute_units * simds_per_unit,
        mem_banks_count=1,
        caches_count=2,
        io_links_count=1,
        simd_id_base=first_simd,
        max_waves_per_simd=8 if wide else 16,
        lds_size_in_kb={"gfx950": 160, "gfx1250": 320}.get(target, 64),
        wave_front_size=64 if wide else 32,
        array_count=arrays,
        simd_arrays_per_engine=1 if wide else 2,
        cu_per_simd_array=card.compute_units // arrays,
        simd_per_cu=simds_per_unit,
        max_slots_scratch_cu=32,
        gfx_target_version=major * 10000 + minor * 100 + stepping,
        vendor_id=0x1002,
        device_id=card.pci_device,
        location_id=number << 8,
        domain=0,
        drm_render_minor=_FIRST_RENDER_MINOR + index,
        num_sdma_engines=2,
        num_sdma_queues_per_engine=6,
        num_cp_queues=8,
        num_gws=64,  # Without any, the runtime refuses cooperative launches.
        max_engine_clk_fcompute=2000,
        fw_version=1000,
        sdma_fw_version=100,
        capability=capability,
        unique_id=0x7670750000000000 + number,
        num_xcc=1,
        hive_id=0,
    )
    _properties(
        node / "mem_banks/0/properties",
        heap_type=1,  # Video memory that the host can reach.
        size_in_bytes=card.gibibytes << 30,
        flags=0,
        width=384,
        mem_clk_max=1250,
    )
    for level, kibibytes in ((1, 32), (2, 6144)):
        _properties(
            node / f"caches/{level - 1}/properties",
            processor_id_low=first_simd,
            level=level,
            size=kibibytes,
            cache_line_size=128,
            type=9,
        )
    _pci_link(nodes / f"0/io_links/{index}", 0, number)
    _pci_link(node / "io_links/0", number, 0)


def _pci_link(folder: Path, node_from: int, node_to: int) -> None:
    _properties(
        folder / "properties",
        type=2,
        node_from=node_from,
        node_to=node_to,
        weight=20,
        min_bandwidth=0,
        max_bandwidth=32000,
        flags=1,
    )


def _pci_device(folder: Path, index: int, card: Card) -> None:
    """Describe the render node, and what rocm_smi needs; rocblas-bench and RCCL start that."""
    device = f"devices/pci0000:00/0000:{index + 1:02x}:00.0"
    pci = folder / "sys" / device
    render_node = f"renderD{_FIRST_RENDER_MINOR + index}"
    _text(folder / "dev/dri" / render_node, "")
    _text(pci / "vendor", "0x1002\n")
    _text(pci / "device", f"{card.pci_device:#06x}\n")
    _text(pci / "hwmon/hwmon0/name", "amdgpu\n")
    for name in (f"card{index}", render_node):
        _link(pci / "drm" / name / "device", f"../../../{pci.name}")
        _link(folder / "sys/class/drm" / name, f"../../{device}/drm/{name}")


def _properties(path: Path, **values: int) -> None:
    _text(path, "".join(f"{name} {value}\n" for name, value in values.items()))


def _text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _link(path: Path, target: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def _open_to_all(folder: Path) -> None:
    """Let everyone read the files, since a container's user may differ from this one."""
    for parent, _, names in os.walk(folder):
        Path(parent).chmod(0o755)
        for name in names:
            Path(parent, name).chmod(0o644)
