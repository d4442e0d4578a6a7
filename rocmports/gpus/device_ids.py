"""The targets of PCI devices, for kernels before 5.16, whose topology does not name them.

Newer GPUs need a newer kernel, so this table is complete.
"""

_RANGES = {
    "gfx700": [(0x1304, 0x131D)],
    "gfx701": [(0x67A0, 0x67BE)],
    "gfx801": [(0x9870, 0x9877)],
    "gfx802": [(0x6920, 0x6939)],
    "gfx803": [
        *((0x67C0, 0x67FF), (0x694C, 0x694F), (0x6980, 0x699F)),
        *((0x6FDF, 0x6FDF), (0x7300, 0x730F)),
    ],
    "gfx900": [(0x6860, 0x687F)],
    "gfx902": [(0x15D8, 0x15DD)],
    "gfx904": [(0x69A0, 0x69AF)],
    "gfx906": [(0x66A0, 0x66AF)],
    "gfx908": [(0x7388, 0x7390)],
    "gfx90a": [(0x7408, 0x7410)],
    "gfx90c": [(0x15E7, 0x15E7), (0x1636, 0x1638), (0x164C, 0x164C)],
    "gfx1010": [(0x7310, 0x731F)],
    "gfx1011": [(0x7360, 0x7362)],
    "gfx1012": [(0x7340, 0x7347)],
    "gfx1013": [(0x13F9, 0x13FE), (0x143F, 0x143F)],
    "gfx1030": [(0x73A0, 0x73BF)],
    "gfx1031": [(0x73C0, 0x73DF)],
    "gfx1032": [(0x73E0, 0x73FF)],
    "gfx1033": [(0x163F, 0x163F)],
    "gfx1034": [(0x7420, 0x743F)],
    "gfx1035": [(0x164D, 0x164D), (0x1681, 0x1681)],
}
"""The first and last id of each run of devices."""


def target_of(device_id: int) -> str:
    """Return a device's target, or nothing if it is not known."""
    for gfx, ranges in _RANGES.items():
        if any(first <= device_id <= last for first, last in ranges):
            return gfx
    return ""
