"""Remembers what each output was made from and what it held, so that its step can be skipped.

A stamp has the step's `key`, which is empty until the step has succeeded. `found` names what the
output held before the step began, which is not the step's to remove. `left` has the state of
each file afterwards, and is empty while the step runs. `fingerprint` is new with each making, so
the steps that need this one run again whenever it has. `writers` stands for the later steps
whose transient edits the output holds.
"""

import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocmports.cache import build_folder
from rocmports.errors import BadInput
from rocmports.fetch.private_copy import UNFINISHED
from rocmports.plan.steps import Step
from rocmports.results import record
from rocmports.results.model import Verdict
from rocmports.system import files
from rocmports.text import abridged


@dataclass(frozen=True)
class _Stamp:
    """The stamp of one output, or that of a pure step."""

    path: Path
    output: Path | None
    folder: Path | None
    """The build folder that holds the output, and so the stamp too."""

    def read(self) -> dict[str, Any]:
        return build_folder.read_stamp(self.path)

    def write(self, stamp: dict[str, Any]) -> None:
        blank = {"key": "", "fingerprint": "", "surroundings": "", "found": [], "left": {}}
        files.write_json(
            self.path, {"version": build_folder.STAMP_FORMAT, **blank, "verdict": {}, **stamp}
        )
        if self.folder:
            build_folder.register(self.folder, self.path)

    def states(self) -> dict[str, files.State]:
        return files.states(self.output) if self.output else {}


class Stamps:
    """There is a stamp per output, not per key, since making B over A undoes A."""

    def __init__(self, cache: Path, step: Step) -> None:
        self.cache, self.step = cache, step
        self._stamps = [self._of(output) for output in step.outputs]
        if step.pure and not step.outputs:
            self._stamps = [_Stamp(cache / "stamps" / f"{step.key}.json", None, None)]

    def _of(self, output: Path) -> _Stamp:
        folder = build_folder.holding(self.cache, output.parent)
        place = folder / build_folder.STAMPS if folder else self.cache / "stamps"
        return _Stamp(place / f"{files.digest(output)}.json", output, folder)

    def recall(self, key: str) -> tuple[str, Verdict] | None:
        """Return the fingerprint and verdict, if `key` made the outputs and they are undamaged."""
        stamp: dict[str, Any] = {}
        for each in self._stamps:
            stamp = each.read()
            if stamp.get("key") != key or not self._is_whole(each, stamp):
                return None
        with suppress(BadInput, KeyError, TypeError, ValueError):
            return stamp["fingerprint"], record.verdict_from(stamp["verdict"], Verdict)
        return None

    def is_sound(self) -> bool:
        """Tell whether the step succeeded last time, and its outputs are as it left them."""
        stamps = ((each, each.read()) for each in self._stamps)
        return all(stamp.get("key") and self._is_whole(each, stamp) for each, stamp in stamps)

    def _is_whole(self, each: _Stamp, stamp: dict[str, Any]) -> bool:
        present = each.states()
        if each.output in self.step.amended:
            return bool(present)
        return not files.no_longer_as(stamp["left"], present)

    def fingerprints(self) -> list[str]:
        return [each.read().get("fingerprint", "") for each in self._stamps]

    def writers(self) -> set[str]:
        found = (each.read().get("writers") for each in self._stamps)
        return {str(writer) for listed in found if isinstance(listed, list) for writer in listed}

    def strays(self) -> list[Path]:
        """Return what others, such as tests, have left in the folders of an incremental step."""
        found = []
        for each in self._stamps if self.step.incremental else ():
            assert each.output
            found += [each.output / name for name in each.states().keys() - each.read()["left"]]
        return sorted(found, reverse=True)

    def begin(
        self, surroundings: str, upstream: Mapping[Step, str], say: Callable[[str], None]
    ) -> None:
        """Remove what the step made last time. `upstream` has the fingerprint of each need."""
        tended = [path for need in upstream if need.incremental for path in need.outputs]
        for each in self._stamps:
            stamp, present = each.read(), each.states()
            if stamp and stamp["fingerprint"] in upstream.values():  # It changes what a need made.
                each.write({"found": stamp["found"], "surroundings": surroundings})
                continue
            found = set(present)
            if stamp and each.output and not self._is_within(each.output, tended):
                each.write(stamp | {"key": ""})
                own = self._own(each.output, stamp, present)
                found -= own
                if self._is_kept(stamp, present, surroundings):
                    found &= stamp["left"].keys()
                    own = present.keys() - stamp["left"]
                elif self.step.incremental and stamp["left"].get("") == [] == present.get(""):
                    touched = abridged(files.no_longer_as(stamp["left"], present))
                    cause = touched or "the image, variables or tools"
                    say(f"starting from an empty folder, after a change to {cause}")
                _remove(each.output, own)
            each.write({"found": sorted(found), "surroundings": surroundings})

    def _is_within(self, output: Path, tended: Collection[Path]) -> bool:
        """Tell whether an output is a part of a folder that an earlier step has vetted."""
        inside = any(map(output.is_relative_to, tended))
        return self.step.incremental and inside and output.is_dir()

    def _own(self, output: Path, stamp: dict[str, Any], present: dict[str, Any]) -> set[str]:
        """Return the names in an output that its step made."""
        left, new = stamp["left"], set(present).difference(stamp["found"])
        if not output.is_relative_to(self.cache):  # Among the user's files, there must be no doubt.
            return {name for name in new if left.get(name) == present[name]}
        if self.step.incremental or not left:
            return new
        return {name for name in new if name in left or "__pycache__" in name}

    def _is_kept(self, stamp: dict[str, Any], present: dict[str, Any], surroundings: str) -> bool:
        """Tell whether an output is a folder that an incremental tool may go on with."""
        is_intact = not files.no_longer_as(stamp["left"], present)
        sound = stamp["surroundings"] == surroundings and is_intact
        return self.step.incremental and stamp["left"].get("") == [] and sound

    def end(self, key: str = "", verdict: Verdict | None = None, fingerprint: str = "") -> str:
        """Note what the step left, and return its new fingerprint. A failed step gives no key."""
        fingerprint = fingerprint or uuid.uuid4().hex
        made = {
            "key": key,
            "fingerprint": fingerprint,
            "verdict": record.plain(verdict or Verdict()),
        }
        for each in self._stamps:
            each.write(each.read() | made | {"left": each.states()})
        return fingerprint

    @contextmanager
    def accepting_changes(self, fingerprint: str, *, writer: str = "") -> Iterator[None]:
        """Surround a later build step, so that what it does to the outputs is no damage.

        With `writer`, its changes are transient, as in the source's copy.
        """
        current = [each for each in self._stamps if each.read().get("fingerprint") == fingerprint]
        earlier = [each.states() for each in current]
        signed_by = UNFINISHED
        try:
            yield
            signed_by = writer
        finally:
            for each, before in zip(current, earlier, strict=True):
                stamp, after = each.read(), each.states()
                if after != before and stamp.get("fingerprint") == fingerprint:
                    names = {*stamp["left"], *(after if self.step.incremental else ())}
                    changed = (name for name in names if after.get(name) != before.get(name))
                    left = stamp["left"] | {name: after.get(name) for name in changed}
                    left = {name: state for name, state in left.items() if state is not None}
                    stamp |= {"writers": sorted({*self.writers(), signed_by})} if writer else {}
                    each.write(stamp | {"left": left} if left else stamp)

    def hold(self, fingerprint: str) -> bool:
        """Tell whether the outputs are those of that making, even if they were touched since."""
        made = set(self.fingerprints())
        return made == {fingerprint} and all(path.exists() for path in self.step.outputs)

    def forget(self) -> None:
        for each in self._stamps:
            each.path.unlink(missing_ok=True)

    def adopt(self, fingerprint: str) -> None:
        """Note that the outputs came from another machine. No step of this one reuses them."""
        for each in self._stamps:
            if each.folder:
                build_folder.distrust(each.folder)
            each.write({"fingerprint": fingerprint, "left": each.states()})


def _remove(output: Path, names: Collection[str]) -> None:
    """Remove files, and then those folders that hold nothing else."""
    paths = [output / name for name in sorted(names, reverse=True)]
    for folder in (path for path in paths if path.is_dir() and not path.is_symlink()):
        folder.chmod(folder.stat().st_mode | 0o700)
    for path in paths:
        if path.is_symlink() or not path.is_dir():
            files.remove(path)
        elif not any(path.iterdir()):
            path.rmdir()
