"""GPU targets, the families that AMD ships them in, and the first releases that serve them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rocmports.binary.matching import GENERIC
from rocmports.errors import BadInput, Unsupported, unknown
from rocmports.rocm import versions
from rocmports.text import words


@dataclass(frozen=True)
class Target:
    tarball: str
    """The family in the names of TheRock's tarballs."""
    first_apt: str | None
    """The first release in AMD's apt repository that has code for it, if any does."""
    first_therock: str
    """The first stable release that has a tarball with code for it."""
    first_nightly: str = ""
    """The first version whose nightlies have it, if that is an earlier one."""
    integrated: bool = False
    windows: bool = True
    """Whether AMD publishes tarballs for Windows too."""


TARGETS = {
    "gfx803": Target("", None, ""),
    "gfx900": Target("gfx900", None, "7.13"),
    "gfx906": Target("gfx906", None, "7.10", "7.9"),
    "gfx908": Target("gfx908", "6.0", "7.10", "7.9"),
    "gfx90a": Target("gfx90a", "6.0", "7.10", "7.9"),
    "gfx90c": Target("gfx90c", None, "10.0", integrated=True),
    "gfx942": Target("gfx94X-dcgpu", "6.0", "7.9", windows=False),
    "gfx950": Target("gfx950-dcgpu", "7.0", "7.9", windows=False),
    "gfx1010": Target("gfx101X-dgpu", None, "7.13", "7.9"),
    "gfx1011": Target("gfx101X-dgpu", None, "7.13", "7.9"),
    "gfx1012": Target("gfx101X-dgpu", None, "7.13", "7.9"),
    "gfx1030": Target("gfx103X-all", "6.0", "7.13", "7.9"),
    "gfx1031": Target("gfx103X-all", None, "7.13", "7.12"),
    "gfx1032": Target("gfx103X-all", None, "7.13", "7.9"),
    "gfx1033": Target("gfx103X-all", None, "7.13", integrated=True),
    "gfx1034": Target("gfx103X-all", None, "7.13", "7.12"),
    "gfx1035": Target("gfx103X-all", None, "7.13", integrated=True),
    "gfx1036": Target("gfx103X-all", None, "7.13", integrated=True),
    "gfx1100": Target("gfx110X-all", "6.0", "7.10", "7.9"),
    "gfx1101": Target("gfx110X-all", "6.4.1", "7.10", "7.9"),
    "gfx1102": Target("gfx110X-all", "6.0", "7.10", "7.9"),
    "gfx1103": Target("gfx110X-all", None, "7.11", integrated=True),
    "gfx1150": Target("gfx1150", "6.4.4", "7.10", integrated=True),
    "gfx1151": Target("gfx1151", "6.4.4", "7.9", integrated=True),
    "gfx1152": Target("gfx1152", None, "7.11", integrated=True),
    "gfx1153": Target("gfx1153", None, "7.14", "7.11", integrated=True),
    "gfx1200": Target("gfx120X-all", "6.4.1", "7.10", "7.9"),
    "gfx1201": Target("gfx120X-all", "6.4.1", "7.10", "7.9"),
    "gfx1250": Target("gfx125X-dcgpu", None, "7.14", windows=False),
}
FAMILIES = ("gfx94X", "gfx101X", "gfx103X", "gfx110X", "gfx115X", "gfx120X", "gfx125X", *GENERIC)
"""A generic target counts as the family of the targets that it covers."""
NATIVE = "native"
_MODE = "(?:xnack|sramecc)[+-]"
CARDS = {
    "gfx803": "RX 470, RX 480, RX 570, RX 580, RX 590",
    "gfx900": "RX Vega 56, RX Vega 64, MI25",
    "gfx906": "Radeon VII, MI50, MI60",
    "gfx908": "MI100",
    "gfx90a": "MI200, MI210, MI250, MI250X",
    "gfx942": "MI300, MI300A, MI300X, MI308X, MI325X",
    "gfx950": "MI350, MI350P, MI350X, MI355X",
    "gfx1010": "RX 5600 XT, RX 5700, RX 5700 XT",
    "gfx1012": "RX 5500 XT",
    "gfx1030": "RX 6800, RX 6800 XT, RX 6900 XT, RX 6950 XT, W6800, V620",
    "gfx1031": "RX 6700, RX 6700 XT, RX 6750 XT",
    "gfx1032": "RX 6600, RX 6600 XT, RX 6650 XT, W6600",
    "gfx1033": "Steam Deck",
    "gfx1034": "RX 6400, RX 6500 XT",
    "gfx1035": "Radeon 660M, Radeon 680M",
    "gfx1100": "RX 7900 GRE, RX 7900 XT, RX 7900 XTX, W7800, W7900",
    "gfx1101": "RX 7700 XT, RX 7800 XT, W7700, V710",
    "gfx1102": "RX 7600, RX 7600 XT, W7600",
    "gfx1103": "Radeon 760M, Radeon 780M",
    "gfx1150": "Radeon 880M, Radeon 890M, Strix Point",
    "gfx1151": "Radeon 8050S, Radeon 8060S, Strix Halo",
    "gfx1152": "Radeon 840M, Radeon 860M, Krackan Point",
    "gfx1200": "RX 9050, RX 9060, RX 9060 XT",
    "gfx1201": "RX 9070, RX 9070 GRE, RX 9070 XT, R9600, R9600D, R9700, R9700S",
    "gfx1250": "MI455X",
}
"""The names under which AMD sells each target."""
CARD_NAMES = {name: gfx for gfx, names in CARDS.items() for name in names.split(", ")}


def _plain(name: str) -> str:
    """Return a card's name without its brand, spaces and capitals."""
    brand = r"\((?:r|tm)\)|\b(?:amd|radeon|instinct|ai|pro|graphics)\b|\brx"
    return re.sub(rf"{brand}|[\W_]", "", name.lower())


def _of_card(name: str) -> str | None:
    """Return the target of a card, as in `AMD Radeon RX 7900 XTX` or `mi300x`."""
    plain = _plain(name)
    return next((gfx for card, gfx in CARD_NAMES.items() if _plain(card) == plain), None)


def parse(word: str) -> str:
    """Return the target or family that GFX1100, 1100, gfx90a:xnack- or MI300X stands for."""
    # gfx1250's first revision may call itself gfx1250-strict. It runs gfx1250's code too.
    modes = rf"(?:(?<=1250)-strict|[:-]{_MODE})+$"
    name = re.sub(rf"^(?:gfx)?|-(?:all|dcgpu|dgpu)$|{modes}", "", word.lower())
    name = "gfx" + name.replace("x", "X")
    if found := name if name in TARGETS or name in FAMILIES else _of_card(word):
        return found
    known = [*TARGETS, *FAMILIES] if re.match("(?i)gfx|[0-9]", word) else CARD_NAMES
    problem = unknown("GPU target", word, known, closeness=0.8)
    raise BadInput(f"{problem} Name one such as gfx1100, or a GPU name such as MI300X.")


def parse_list(texts: Sequence[str]) -> tuple[str, ...]:
    """Parse targets that commas, semicolons or spaces divide. A card's name may have spaces."""
    found = (NATIVE if word.lower() == NATIVE else parse(word) for word in _names(texts))
    return tuple(dict.fromkeys(found))


def with_modes(gfx: str, texts: Sequence[str]) -> tuple[str, ...]:
    """Return a target once for each way in which `texts` name it, such as gfx90a:xnack+."""
    naming = (w for w in _names(texts) if w.lower() != NATIVE and gfx in members(parse(w)))
    modes = (sorted(re.findall(_MODE, word.lower())) for word in naming)
    return tuple(dict.fromkeys(":".join([gfx, *each]) for each in modes)) or (gfx,)


def _names(texts: Sequence[str]) -> Iterator[str]:
    for item in (item.strip() for text in texts for item in re.split("[,;]", text)):
        is_one_name = _of_card(item) or re.match(r"(?i)(amd|radeon|rx|instinct)\b", item)
        yield from [item] if is_one_name else words(item)


def check_served(gfx: str, version: str, first: str | None) -> None:
    """Raise `Unsupported` unless `version` is `first` or later. None stands for no release."""
    if first and versions.at_least(version, first):
        return
    first = first or TARGETS[gfx].first_therock
    remedy = f"the first release that does is {first}" if first else "try --rocm 6.4-debian"
    raise Unsupported(f"ROCm {version} does not serve {gfx}; {remedy}.")


def advice_for_unknown(gfx: str) -> str:
    """Say what can be done with a GPU whose target is not in the table."""
    if not (relatives := [name for name in TARGETS if name[:-1] == gfx[:-1]]):
        return "Only a later rocm-ports and ROCm can serve it, if it is a new GPU."
    digits = relatives[0].removeprefix("gfx")
    version = f"{digits[:-2]}.{int(digits[-2], 16)}.{int(digits[-1], 16)}"
    first = TARGETS[relatives[0]].first_apt or TARGETS[relatives[0]].first_therock or "6.4-debian"
    return (
        f"It may run the code of {relatives[0]}, which ROCm serves from {first}: "
        f"try HSA_OVERRIDE_GFX_VERSION={version}."
    )


def members(name: str) -> tuple[str, ...]:
    """Return the targets of a family, or the one target itself."""
    if name not in FAMILIES:
        return (name,)
    if name in GENERIC:
        return tuple(target for target in TARGETS if target in GENERIC[name])
    return tuple(target for target in TARGETS if target[:-1] == name[:-1])
