"""Finds which of ROCm's libraries a tool's output says are missing, and words the remedy."""

import re
from collections.abc import Callable, Iterable

from rocmports.rocm import libraries
from rocmports.rocm.libraries import Library
from rocmports.rocm.releases import Release

IN_A_PORT = "Add {} to the port's `packages`."


def _by_linker_flag(name: str) -> Library | None:
    return libraries.by_soname(f"lib{name}")


_NAME = r"([\w+./-]{1,200})"
NOT_LOADED = rf"(?<![\w+./-]){_NAME}: cannot open shared object file"
"""The loader's complaint, with the file's name as its group."""
_COMPLAINTS: dict[str, Callable[[str], Library | None]] = {
    # CMake wraps its errors at any space. Its warnings have the same words, and stop nothing.
    r"CMake Error[^\n]*\n(?:(?: [^\n]*)?\n){0,8}?"
    r" +Could\s+not\s+find\s+a\s+package\s+configuration\s+file\s+provided\s+by\s+"
    rf'"{_NAME}"': libraries.by_cmake_package,
    r"CMake Error[^\n]*\n +Could\s+NOT\s+find\s+([A-Za-z0-9-]+)": libraries.by_cmake_package,
    r"CMake Error[^\n]*\n +Could\s+not\s+find\s+\w+\s+using\s+the\s+following\s+names:"
    rf"\s+{_NAME}": _by_linker_flag,
    rf"fatal error: '{_NAME}' file not found": libraries.by_header,
    rf"fatal error: {_NAME}: No such file": libraries.by_header,
    rf"(?:cannot find|unable to find library) -l{_NAME}": _by_linker_flag,
    rf"(?:cannot find|no such file or directory:|No rule to make target) '?{_NAME}": (
        libraries.by_soname
    ),
    NOT_LOADED: libraries.by_soname,
    rf"(?m)(?<![\w+./-]){_NAME}: (?:command not found|not found|No such file or directory)$": (
        libraries.by_program
    ),
}
"""What build tools, the loader and shells print, and how to look up the name in it."""


def named_in(output: str) -> list[Library]:
    """Return the libraries that the output of a build or a program complains of."""
    text = re.sub(r"\x1b\[[0-9;]*[mK]|\r", "", output)
    found = (
        look_up(name)
        for pattern, look_up in _COMPLAINTS.items()
        for name in re.findall(pattern, text)
    )
    return list(dict.fromkeys(filter(None, found)))


def explain(
    output: str, release: Release, how: str = IN_A_PORT, installed: Iterable[str] = ()
) -> str:
    """Return the remedy for the libraries that `output` complains of, or an empty string.

    `installed` are the packages that were added to the release's image.
    """
    there = {*installed, *release.packages}

    def is_there(library: Library) -> bool:
        packages = release.packages_of(library)
        return bool(packages and there.issuperset(packages))

    return remedy((each for each in named_in(output) if not is_there(each)), release, how)


def for_sonames(sonames: Iterable[str], release: Release, how: str = IN_A_PORT) -> str:
    """Return the remedy for those of these missing files that are ROCm's, or an empty string."""
    return remedy(filter(None, map(libraries.by_soname, sonames)), release, how)


def remedy(wanted: Iterable[Library], release: Release, how: str = IN_A_PORT) -> str:
    """Return whole sentences that say what to add, and what the release does not have.

    `how` is the sentence that tells where the names go, with {} for them. Nothing is said of what
    the release's image holds already: that was wanted in another version or place.
    """
    packages = {each: release.packages_of(each) for each in wanted if not release.holds(each)}
    to_add = [f"`{each.name}`" for each, names in packages.items() if names]
    absent = [each for each, names in packages.items() if names is None]
    its_own = [each for each, names in packages.items() if names == ()]
    sentences = [how.format(", ".join(to_add))] if to_add else []
    if its_own and release.supplied_by_user:
        place = f"the image {release.base}" if release.channel == "image" else release.prefix
        sentences.append(f"Install {', '.join(each.title for each in its_own)} in {place}.")
    elif its_own:
        titles = ", ".join(each.title for each in its_own)
        sentences.append(f"ROCm {release.name} is installed whole, so no package adds {titles}.")
    if absent:
        sentences.append(f"{release.lack_of(absent)}.")
    return " ".join(sentences)
