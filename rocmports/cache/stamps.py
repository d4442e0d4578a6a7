"""Remembers what each output was made from and what it held, so that its step can be skipped."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rocmports.cache import entries, reads, spared_tests
from rocmports.plan.steps import Step, own_folder, products_of
from rocmports.results.model import Verdict
from rocmports.system import files, stored
from rocmports.system.files import State

_FOLDER = ".stamps"


@dataclass(frozen=True)
class Stamp:
    """What one output was last made from, and what it then held."""

    key: str = ""
    """That of the step's inputs. It is empty unless the output may be reused."""
    fingerprint: str = ""
    """New each time that the step runs, so that the steps which need it run again too."""
    found: list[str] = field(default_factory=list)
    """What the output held before the step began, which is not the step's to remove."""
    left: dict[str, State] = field(default_factory=dict)
    read: dict[str, str] = field(default_factory=dict)
    """The host's files that the step has read."""
    verdict: Verdict = field(default_factory=Verdict)
    tests: dict[str, str] = field(default_factory=dict)
    """For a build that spares tests, what they were. Its key leaves them out."""
    is_incremental: bool = False
    """Whether suites work in the output itself, so that `left` cannot be known."""


def stamp_file(cache: Path, output: Path) -> Path:
    """Return where an output's stamp is. One in a workspace goes when that is removed."""
    workspace = entries.workspace_holding(cache, output.parent)
    place = workspace / _FOLDER if workspace else cache / "stamps"
    return place / f"{files.digest(output)}.json"


def is_made_by_a_step(cache: Path, path: Path) -> bool:
    """Tell whether a path in a workspace is an output, a copy of the source, or the stamps."""
    is_own = path.name == _FOLDER or path.name.startswith("source-")
    return (is_own and path.parents[1] == cache / "builds") or stamp_file(cache, path).exists()


class Stamps:
    """The stamps of one step."""

    def __init__(self, cache: Path, step: Step) -> None:
        self.cache, self.step, self._folder = cache, step, own_folder(step)
        self._key = ""
        self._files: dict[Path | None, Path] = {
            output: stamp_file(cache, output) for output in products_of(step)
        }
        if not step.outputs:
            self._files[None] = cache / "stamps" / f"{step.key}.json"

    def _read(self, output: Path | None) -> Stamp | None:
        return stored.read_cached(self._files[output], Stamp)

    def _states(self, output: Path | None) -> dict[str, State]:
        return {} if output is None or output in self.step.amended else files.states(output)

    def recall(self, key: str) -> Stamp | None:
        """Return a stamp, if `key` made the outputs and nothing has changed since."""
        stamp, self._key = None, key
        for output in self._files:
            stamp = self._read(output)
            if not stamp or stamp.key != key or not self._is_whole(output, stamp):
                return None
        if not stamp or reads.changed(stamp.read) or spared_tests.changed(self.step, stamp.tests):
            return None
        return stamp

    def _is_whole(self, output: Path | None, stamp: Stamp) -> bool:
        """A build folder must hold nothing else. Other folders may, since steps can share them."""
        if output is None or not output.exists():
            return output is None
        if stamp.is_incremental:
            return True
        present = self._states(output)
        if output == self._folder:
            return present == stamp.left
        return present.items() >= stamp.left.items()

    def begin(self, upstream: Collection[str]) -> None:
        """Remove what the step made last time. `upstream` has its needs' fingerprints."""
        for output in filter(None, self._files):
            stamp, found = self._read(output), []
            if stamp and stamp.fingerprint in upstream:  # The step changes what a need made.
                found = stamp.found
            elif self._is_wholly_ours(output):
                self._files[output].unlink(missing_ok=True)
                files.remove(output)
            else:
                present = files.states(output)
                made = self._made(output, stamp, present) if stamp else set()
                self._files[output].unlink(missing_ok=True)
                remove_names(output, made)
                found = sorted(present.keys() - made)
            stored.write(self._files[output], Stamp(found=found))

    def _is_wholly_ours(self, output: Path) -> bool:
        is_shared = output.is_dir() and output not in (self._folder, *self.step.amended)
        return output == self._folder or (self.cache in output.parents and not is_shared)

    def _made(self, output: Path, stamp: Stamp, present: Mapping[str, State]) -> set[str]:
        """Return the names in an output that its step made."""
        new = set(present).difference(stamp.found)
        if self.cache not in output.parents:  # Among the user's files, there must be no doubt.
            return {name for name in new if stamp.left.get(name) == present[name]}
        return {
            name for name in new if not stamp.left or name in stamp.left or "__pycache__" in name
        }

    def end(self, stamp: Stamp) -> str:
        """Note what the step left, and return its fingerprint."""
        fingerprint, tests = stamp.fingerprint or uuid.uuid4().hex, spared_tests.states(self.step)
        stamp = replace(stamp, fingerprint=fingerprint, tests=tests)
        for output, path in self._files.items():
            found = (self._read(output) or Stamp()).found
            stored.write(path, replace(stamp, found=found, left=self._states(output)))
        return stamp.fingerprint

    def hold(self, fingerprint: str) -> bool:
        """Tell whether the outputs are still those that got this fingerprint."""
        made = {(self._read(output) or Stamp()).fingerprint for output in self._files}
        return made == {fingerprint} and all(path.exists() for path in self.step.outputs)

    def forget(self) -> None:
        """Prepare for a run in the folder that --incremental keeps.

        pip packs a wheel even if nothing has changed. So a build that spares tests gets a stamp for
        the key that `recall` did not find, which holds once the build has listed what it opened.
        """
        for path in self._files.values():
            path.unlink(missing_ok=True)
        if self._folder and spared_tests.source_of(self.step):
            spared_tests.put_aside(self.step)
            tests = spared_tests.states(self.step)
            stamp = Stamp(self._key, uuid.uuid4().hex, tests=tests, is_incremental=True)
            stored.write(self._files[self._folder], stamp)


def remove_names(output: Path, names: Collection[str]) -> None:
    """Remove files, and then those folders that hold nothing else."""
    paths = [output / name for name in sorted(names, reverse=True)]
    for folder in (path for path in paths if path.is_dir() and not path.is_symlink()):
        folder.chmod(folder.stat().st_mode | 0o700)
    for path in paths:
        if path.is_symlink() or not path.is_dir():
            files.remove(path)
        elif not any(path.iterdir()):
            path.rmdir()
