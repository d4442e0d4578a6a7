"""Lets pip see only those builds of PyTorch that are for one ROCm release.

pip takes the highest version from all its indexes, and has no option that ties a package to one.
So this edits pip's list of candidates, before pip has chosen or downloaded any. A build for ROCm
has the release in its local version, as in 2.9.1+rocm7.2.4, and PyPI accepts no local version.
"""

import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

_NAMES_ITS_ROCM = re.compile(r"torch|torchvision|torchaudio|triton|amd-torch.*").fullmatch
_IS_ROCM = re.compile(r"rocm|rocm-sdk-.*").fullmatch
_LIES_BESIDE_THEM = re.compile(r"(pytorch-)?triton-rocm|rocm-(bootstrap|profiler)").fullmatch
_OTHER_NAMES = {"triton": ("triton-rocm", "pytorch-triton-rocm")}
"""To pip these are other packages, so they cannot meet a requirement for the first."""


def is_for(release: str, version: str) -> bool:
    """Tell whether a version is that of a build for the release, or for its whole series."""
    wanted, named = re.split(r"[.+]", release), version.partition("+")[2].partition("rocm")[2]
    series = re.fullmatch(r"(\d+)\.(\d+)(\.\D.*)?", named)
    if series:
        return [series[1], series[2]] == wanted[:2]
    return named.split(".")[: len(wanted)] == wanted


class RocmBuilds:
    def __init__(self, rules: Path) -> None:
        """`rules` has the fields of `recipes.pytorch.Place`, and the folder `saved`."""
        self.rules = json.loads(rules.read_text(encoding="utf-8"))
        self.lack = ""
        """What pip last looked for in vain, if that was one of these packages."""
        self.other_name = ""
        """The name under which the release's index has that package, if it does."""
        self._link = import_module("pip._internal.models.link").Link
        self._found: dict[str, list[Any]] = {}

    def install(self) -> None:
        finder = import_module("pip._internal.index.package_finder").PackageFinder
        find_all, find_best = finder.find_all_candidates, finder.find_best_candidate
        normalized = import_module("wheel_metadata").normalized

        def all_candidates(pips: Any, project_name: str) -> Any:
            name = normalized(project_name)
            if not (_NAMES_ITS_ROCM(name) or _IS_ROCM(name) or _LIES_BESIDE_THEM(name)):
                return find_all(pips, project_name)
            if name not in self._found:
                self._found[name] = self._candidates(pips, name, find_all(pips, project_name))
            return self._found[name]

        def best_candidate(pips: Any, project_name: str, specifier: Any = None, **more: Any) -> Any:
            best, name = find_best(pips, project_name, specifier, **more), normalized(project_name)
            self.lack = self.other_name = ""
            if _NAMES_ITS_ROCM(name) and not best.best_candidate:
                versions = sorted({each.version for each in self._found[name]})
                others = f" (only {', '.join(map(str, versions))})" if versions else ""
                self.lack = f"{name}{specifier or ''}{others}"
                offered = (n for n in _OTHER_NAMES.get(name, ()) if self._candidates(pips, n, []))
                self.other_name = next(offered, "")
                if not versions:  # pip would try ever older versions of the package that asks.
                    error = import_module("pip._internal.exceptions").CommandError
                    raise error(f"Found no build of {self.lack} for ROCm {self.rules['release']}")
            return best

        finder.find_all_candidates, finder.find_best_candidate = all_candidates, best_candidate

    def _candidates(self, finder: Any, name: str, elsewhere: "list[Any]") -> "list[Any]":
        release, page, own = self.rules["release"], self.rules["url"], []
        if page:
            page += f"{name}/" if self.rules["is_index"] else ""
            own = finder.process_project_url(self._link(page), finder.make_link_evaluator(name))
        versions = {each.version for each in own}
        found = [*map(self._saved, own), *(c for c in elsewhere if c.version not in versions)]
        if _NAMES_ITS_ROCM(name):
            return [each for each in found if is_for(release, str(each.version))]
        if _IS_ROCM(name) and own:
            return [each for each in found if is_for(release, f"+rocm{each.version}")]
        return found

    def _saved(self, candidate: Any) -> Any:
        """These files have gigabytes, and pip's own cache keeps only what a server lets it."""
        file = Path(self.rules["saved"], candidate.link.filename)
        if not file.exists():
            return candidate
        return type(candidate)(candidate.name, str(candidate.version), self._link(file.as_uri()))
