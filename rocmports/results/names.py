"""Gives a test the same name in every run, though its runner put an address into the name.

gtest prints a parameter that is a pointer as its address, and one of an unknown type as its bytes,
which may hold pointers and padding. CMake copies that into CTest's names. pytest's can hold the
`repr` of an object.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from rocmports.results.model import Case

ADDRESS, BYTES = "0x...", "-byte object <...>"
_HEX = "[0-9A-Fa-f]"
_ADDRESS = re.compile(
    rf"0x[5-7]{_HEX}{{11}}(?!{_HEX})"  # Where Linux puts programs, heaps, libraries and stacks.
    r"|\b(?![01]+\b)(?:0x)?0000(?:0[12]|7F)[0-9A-F]{10}\b"  # Where Windows does.
    # The heap of a program that is not position-independent lies in the first gibibyte or so.
    r"|(?<=/)0x(?:[0-9a-f]{5,6}|[1-4][0-9a-f]{6})0(?<!0000)\b"
    rf"|(?:(?<= at )|(?<=@)|(?<=GetParam\(\) = )|(?<=ptr = ))0x{_HEX}{{5,16}}"
    rf"|0x{_HEX}{{5,16}}(?= pointing to )"
)
"""Other hexadecimal numbers, such as 0x7f800000, are constants that tell tests apart."""
_BYTES = re.compile(r"-byte object <[0-9A-F. -]+>")
_SPECIAL = re.compile(r"[][\\^$.|?*+(){}]")
_NUMBER = re.compile(r" \([0-9]+\)$")


def masked(name: str) -> str:
    """Return a name with a mask in the place of each address and each dump of bytes."""
    return _BYTES.sub(BYTES, _ADDRESS.sub(ADDRESS, name))


def has_mask(name: str) -> bool:
    return ADDRESS in name or BYTES in name


def unnumbered(name: str) -> str:
    """Return the masked name that a test shares with those that differ only in what is masked."""
    return _NUMBER.sub("", name) if has_mask(name) else name


def as_stored(name: str, stored: Collection[str]) -> str:
    """Return what a record calls a test or a metric whose real name may hold a secret.

    `stored` are the record's names, which have `***` in a secret's place.
    """
    for each in () if name in stored else stored:
        if "***" in each and re.fullmatch(".+".join(map(re.escape, each.split("***"))), name):
            return each
    return name


def mask_all(cases: Sequence[Case]) -> bool:
    """Mask the tests' names in place, and tell whether any has changed.

    Names that become alike are numbered in their order.
    """
    # Hardly any suite has such a name, and one search is far quicker than one for each test.
    together = "\n".join([case.name for case in cases])
    if not any(sign in together for sign in ("0x", "00000", "00007F", "-byte object <")):
        return False
    changed = [(case, name) for case in cases if (name := masked(case.name)) != case.name]
    total, seen = Counter(name for _, name in changed), Counter[str]()
    for case, name in changed:
        seen[name] += 1
        case.name = f"{name} ({seen[name]})" if total[name] > 1 else name
    return bool(changed)


def patterns(names: Iterable[str]) -> list[str]:
    """Return a regular expression for what a runner calls each of `names` that has a mask.

    It suits Python and CMake alike. It matches the test's namesakes too, which must run with it
    for each to keep its number.
    """
    masks = {ADDRESS: "[0-9A-Fa-fx]+", BYTES: "-byte object <[^>]*>"}

    def pattern(name: str) -> str:
        pieces = re.split(f"({'|'.join(map(re.escape, masks))})", name)
        escaped = (masks.get(text) or _SPECIAL.sub(r"\\\g<0>", text) for text in pieces)
        return f"^{''.join(escaped)}$"

    return sorted({pattern(unnumbered(name)) for name in map(masked, names) if has_mask(name)})
