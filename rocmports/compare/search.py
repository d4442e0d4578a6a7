"""Asks releases or commits whether they are good, and keeps the answers against a crash."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from rocmports.compare import bisection
from rocmports.compare.bisection import Answer, Trial
from rocmports.errors import BadInput, Infra
from rocmports.run.options import THRESHOLD
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files

Ask = Callable[[str], Answer]


@dataclass(frozen=True)
class Bisection:
    last_good: str
    suspects: Sequence[str]
    """The first bad one is among these. There are several if some could not be tested."""
    trials: Mapping[str, Trial]

    @property
    def first_bad(self) -> str | None:
        return self.suspects[0] if len(self.suspects) == 1 else None

    @property
    def status(self) -> int:
        if any(self.trials[name].infra for name in self.suspects):
            return Infra.status
        return 0 if self.first_bad else 1


class Search:
    """One bisection. The same command finds its answers again, and carries on."""

    def __init__(
        self,
        selection: Selection,
        observer: Observer,
        run_on: Callable[[str, Selection], Run],
        sources: str,
        metric: str,
        flag_ending: str = "",
    ) -> None:
        """`run_on` runs cells on a release or commit. `sources` stands for all that is built."""
        self.selection, self.observer, self.run_on = selection, observer, run_on
        self.metric, self.flag_ending = metric, flag_ending
        settings = selection.settings
        if len(settings.test) + bool(metric) > 1:
            raise BadInput("bisect follows one test or metric. Pass --test or --metric, once.")
        self.test = next(iter(settings.test), "")
        patches = [files.sha256(patch) for patch in settings.patch]
        about = [
            [port.id for port in selection.ports],
            selection.stored(settings),
            sources,
            patches,
        ]
        ports = settings.sections.get("ports")
        if metric or any(getattr(port, "make", None) for port in selection.ports):
            about += [metric, repr(ports)]
        self.path = settings.output / "runs" / f"bisect-{files.digest(*about)}.json"
        self.trials = bisection.load(self.path)
        for name, trial in self.trials.items():
            observer.note(f"{name} is {trial.answer} ({trial.reason}), from {trial.run_dir}")

    def carry_out(
        self, good: str, bad: str, narrow: Callable[[Ask], tuple[str, list[str]]]
    ) -> Bisection:
        """Check both ends, and then let `narrow` ask about what lies between."""
        try:
            if self.metric:
                self._measure_ends(good, bad)
            else:
                self._check_end(good, "good")
                self._check_end(bad, "bad", self.trials[good].cells)
            ends = self.trials[good], self.trials[bad]
            found = Bisection(*narrow(lambda name: self._ask(name, *ends)), self.trials)
        except BadInput:
            files.remove(self.path)
            raise
        except KeyboardInterrupt:
            self.observer.note("To carry on, give the same command again.")
            raise
        if found.status != Infra.status:
            files.remove(self.path)
        return found

    def _run(self, name: str, cells: Sequence[str] = ()) -> list[Trial]:
        """Run `cells` on a release or commit. With none, run every cell that the user selected."""
        selection = self.selection.but(select=list(cells)) if cells else self.selection
        run, policy = self.run_on(name, selection), selection.settings.gpu_policy
        if self.metric:
            return [bisection.measure(cell, self.metric, run.folder) for cell in run.record.cells]
        return [bisection.judge(cell, self.test, run.folder, policy) for cell in run.record.cells]

    def _keep(self, name: str, trial: Trial) -> None:
        self.trials[name] = trial
        bisection.save(self.path, self.trials)
        self.observer.note(f"{name} is {trial.answer} ({trial.reason})")

    def _check_end(self, name: str, answer: Answer, cells: Sequence[str] = ()) -> None:
        if name in self.trials:
            return
        trials = self._run(name, cells)
        if not (right := [trial for trial in trials if trial.answer == answer]):
            raise self._wrong_end(name, answer, trials)
        self._keep(name, replace(right[0], cells=[trial.cells[0] for trial in right]))

    def _measure_ends(self, good: str, bad: str) -> None:
        ends: tuple[tuple[str, Answer], ...] = (good, "good"), (bad, "bad")
        for name, answer in ends:
            if name in self.trials:
                continue
            trials = self._run(name, self.trials[good].cells if name == bad else ())
            measured = [trial for trial in trials if trial.value is not None]
            if not measured:
                raise self._wrong_end(name, answer, trials)
            if len(measured) > 1:
                cells = " and ".join(trial.cells[0] for trial in measured[:2])
                raise BadInput(f"both {cells} have the metric {self.metric}. Pass --select.")
            if name == bad:
                self._require_a_difference(self.trials[good], measured[0])
            self._keep(name, replace(measured[0], answer=answer))

    def _require_a_difference(self, good: Trial, bad: Trial) -> None:
        assert good.value is not None and bad.value is not None
        threshold = self.selection.settings[THRESHOLD]
        loss = good.value - bad.value if good.higher_is_better else bad.value - good.value
        if loss <= abs(good.value) * threshold:
            raise BadInput(
                f"{self.metric} is {good.reason} at the good end and {bad.reason} at the bad one, "
                f"which is not {threshold:.0%} worse. Check the ends, or lower --threshold."
            )

    def _wrong_end(self, name: str, answer: Answer, trials: Sequence[Trial]) -> Exception:
        trial = min(trials, key=_irrelevance)
        flag, followed = f"--{answer}{self.flag_ending}", "--metric" if self.metric else "--test"
        problem = (
            f"{flag} {name} is not {answer}: {self.test or 'the suite'} in {trial.cells[0]} "
            f"is {trial.reason.rstrip('.')}. See {trial.run_dir}/report.html"
        )
        if trial.infra:
            return Infra(f"{problem}, and then give the same command again.")
        if answer == "bad" and trial.reason.startswith("blocked"):
            return BadInput(f"{problem}. To find what broke the build, pass --suite build.")
        return BadInput(f"{problem}, and check {flag} and {followed}.")

    def _ask(self, name: str, good: Trial, bad: Trial) -> Answer:
        if name not in self.trials:
            trial = self._run(name, bad.cells[:1])[0]
            if good.value is not None and bad.value is not None:
                trial = bisection.nearer_end(trial, good.value, bad.value)
            self._keep(name, trial)
        return self.trials[name].answer


def _irrelevance(trial: Trial) -> tuple[bool, ...]:
    """Order the cells of a wrong end, with the one that explains it best first."""
    has_other_metrics = "(it has " in trial.reason and "(it has none)" not in trial.reason
    return trial.answer == "unknown", not trial.infra, not has_other_metrics
