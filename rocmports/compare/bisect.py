"""The search for the first bad release or commit. Each result is saved, so it can resume."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from typing import Literal

from rocmports.cache import inputs
from rocmports.compare import failures
from rocmports.config.hidden_values import Memory
from rocmports.errors import BadInput, Infra
from rocmports.plan import planner
from rocmports.plan.planner import Plan
from rocmports.plan.steps import Call, Command
from rocmports.results import conclusion, diff, outcomes, record, report
from rocmports.results.conclusion import Conclusion
from rocmports.results.model import CellResult
from rocmports.results.names import as_stored, masked
from rocmports.run import resume_state
from rocmports.run.flags import THRESHOLD
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files, own_files, stored
from rocmports.text import abridged, hide_credentials

FORMAT = 1
Answer = Literal["good", "bad", "unknown"]
Ask = Callable[[str], Answer]
_GOOD = ("passed", "flaky", "unexpected-pass")


@dataclass(frozen=True)
class Trial:
    """The result of running the cells on one release or commit."""

    answer: Answer
    reason: str = ""
    infra: bool = False
    """The machine was at fault, so a resumed search tries this one again."""
    cells: Sequence[str] = ()
    """The cells that gave this answer."""
    run_dir: str = ""
    command: Sequence[str] = ()
    value: float | None = None
    """The median of the metric, in a search with --metric."""
    higher_is_better: bool = True


def judge(cell: CellResult, test: str, folder: Path, gpu_policy: str = "auto") -> Trial:
    """Judge `test` in a cell, or with no test the whole suite."""
    cases = outcomes.by_name(case for case in cell.cases if case.message != outcomes.NOT_FOUND)
    if cell.is_rehearsal:
        test = ""  # A rehearsal has no test results.
    outcome: str = cell.outcome
    if test and cell.has_verdicts:
        case = cases.get(as_stored(test, cases))
        outcome = case.outcome if case else "absent" if cell.ran else outcome
    elif cell.reason == outcomes.NONE_NAMED:
        outcome = "absent"
    if outcome == "absent" and cell.crashed:
        outcome = "failed"  # The one test that it ran took the program down.
    answer: Answer = "unknown"
    if outcome == "failed" or (test and outcome == "expected-failure"):
        answer = "bad"
    elif outcome in ("passed", "emulated", "flaky", "unexpected-pass", "expected-failure"):
        answer = "bad" if cell.broken else "good"  # It may have passed on the CPU.
    elif outcome == "rehearsed" and gpu_policy == "virtual":
        answer = "good"
    needs_no_reason = not cell.broken and (cell.ran or (answer != "unknown" and bool(test)))
    reason = ": ".join(filter(None, [outcome, "" if needs_no_reason else cell.reason]))
    if cell.gpu_kind == "emulated" and outcome != "emulated":
        reason += ", on an emulated GPU"
    infra = outcome in ("infra", "not-run")
    return Trial(answer, reason, infra, [cell.id], str(folder), cell.command(test))


def against_ends(
    trial: Trial, cell: CellResult, test: str, good: CellResult, bad: CellResult
) -> Trial:
    """Return a trial between the ends, with an answer that is about the bad end's own failure."""
    own = failures.of(bad, test)
    if trial.answer == "unknown" or (test and trial.answer == "good" and not cell.is_rehearsal):
        return trial
    other_way = failures.other_way(failures.of(cell, test), own)
    if trial.answer == "bad" and not other_way:
        return trial
    passed = {case.name for case in outcomes.by_name(cell.cases).values() if case.outcome in _GOOD}
    if own and own.keys() <= passed:
        return replace(trial, answer="good")  # Only other tests fail.
    if trial.answer == "bad":
        return replace(trial, answer="unknown", reason=other_way)
    # A suite may pass for want of its test. That says nothing, unless the good end lacks it too.
    if lost := (own.keys() & {c.name for c in good.cases if c.outcome in _GOOD}) - passed:
        return replace(trial, answer="unknown", reason=f"{min(lost)} has no result")
    return trial


def measure(cell: CellResult, name: str, folder: Path) -> Trial:
    """Return a cell's value of a metric. `nearer_end` then decides whether it is good."""
    trial = replace(judge(cell, "", folder), answer="unknown")
    stored = as_stored(name, [metric.name for metric in cell.metrics])
    metric = next((m for m in cell.metrics if m.name == stored and m.values), None)
    if metric and cell.ran and not cell.status:
        value = median(metric.values)
        reason = f"{value:.4g} {metric.unit}".strip()
        return replace(trial, reason=reason, value=value, higher_is_better=metric.higher_is_better)
    if cell.ran and not cell.status:
        names = ", ".join(metric.name for metric in cell.metrics) or "none"
        return replace(trial, reason=f"without the metric {name} (it has {names})")
    return trial


def nearer_end(trial: Trial, good: float, bad: float) -> Trial:
    """Return a measured trial with the answer of the end that its value lies nearer to."""
    if trial.value is None:
        return trial
    is_good = abs(trial.value - good) < abs(trial.value - bad)
    return replace(trial, answer="good" if is_good else "bad")


def save_trials(path: Path, trials: Mapping[str, Trial]) -> None:
    kept = {name: asdict(trial) for name, trial in trials.items() if not trial.infra}
    own_files.declare(path)
    files.write_json(path, {"version": FORMAT, "trials": kept})


def load_trials(path: Path) -> dict[str, Trial]:
    """Return the trials of an unfinished search, by release or commit."""
    if not path.exists():
        return {}
    with stored.reading(path, "bisection", FORMAT, "Remove it to start again.") as document:
        trials = stored.typed(document.get("trials"), dict[str, Trial])
        if not all(trial.cells for trial in trials.values()):
            raise ValueError("an answer names no matrix entry")
    return trials


@dataclass(frozen=True)
class Bisection:
    last_good: str
    suspects: Sequence[str]
    """The first bad one is among these. There are several if some could not be tested."""
    trials: Mapping[str, Trial]
    subject: str = ""
    """In a search of commits, the subject line of the last of `suspects`."""

    @property
    def first_bad(self) -> str | None:
        return self.suspects[0] if len(self.suspects) == 1 else None

    @property
    def status(self) -> int:
        if any(self.trials[name].infra for name in self.suspects):
            return Infra.status
        return 0 if self.first_bad else 1

    @property
    def conclusion(self) -> Conclusion:
        """The verdict of the search, for the report of the bad run that the command names."""
        found = self.first_bad or f"one of {abridged(self.suspects)}"
        reason = (
            f"Last good: {self.last_good}. First bad: {found}. This run is of {self.suspects[-1]}."
        )
        verdict = conclusion.verdict_of(self.status) if self.status else "bisection finished"
        return Conclusion(self.status, verdict, reason)


class Search:
    """One bisection. Its trials are saved under a digest of its plan, so that it resumes."""

    def __init__(
        self,
        selection: Selection,
        observer: Observer,
        run_on: Callable[[str, Selection], Run],
        sources: str,
        metric: str,
        flag_ending: str = "",
        lacking: Callable[[str], Sequence[str]] = lambda _: (),
    ) -> None:
        """`run_on` runs cells on a release or commit. `sources` is a digest of the source.

        `lacking` lists the files that both ends have, and that a commit between them does not.
        """
        self.selection, self.observer, self.run_on = selection, observer, run_on
        self.metric, self.flag_ending, self.lacking = metric, flag_ending, lacking
        settings = selection.settings
        if len(settings.test) + bool(metric) > 1:
            raise BadInput("bisect follows one test or metric. Pass --test or --metric, once.")
        self.test = masked(next(iter(settings.test), ""))
        self.plan = planner.plan(selection.request())
        about = files.digest(_digest_of_plan(selection, self.plan), sources, metric)
        # The digest covers the variables' values, and would let anyone test a guess at them.
        ticket = Memory(settings.cache).ticket("bisection", about)
        self.path = settings.output / "runs" / f"bisect-{ticket}.json"
        self.trials = load_trials(self.path)
        if not all(Path(trial.run_dir, record.NAME).exists() for trial in self.trials.values()):
            self.trials = {}  # The answers are judged against the ends' runs.
        for name, trial in self.trials.items():
            observer.note(f"{name} is {trial.answer} ({trial.reason}), from {trial.run_dir}")

    def run(self, good: str, bad: str, narrow: Callable[[Ask], tuple[str, list[str]]]) -> Bisection:
        """Check that the ends are good and bad, and then let `narrow` search between them."""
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
        report.conclude(Path(self.trials[found.suspects[-1]].run_dir), found.conclusion)
        return found

    def _run(self, name: str, cells: Sequence[str] = ()) -> Run:
        """Run `cells` on a release or commit. With none, run every cell that the user selected."""
        run = self.run_on(name, self.selection.but(select=list(cells)) if cells else self.selection)
        reason = f"This run of {name} is one step of a bisection, which has its own exit status."
        report.conclude(run.folder, conclusion.as_a_step(run.record, reason))
        return run

    def _trials(self, run: Run) -> list[Trial]:
        policy = self.selection.settings.gpu_policy
        if self.metric:
            return [measure(cell, self.metric, run.folder) for cell in run.record.cells]
        return [judge(cell, self.test, run.folder, policy) for cell in run.record.cells]

    def _record(self, name: str, trial: Trial) -> None:
        self.trials[name] = trial
        save_trials(self.path, self.trials)
        self.observer.note(f"{name} is {trial.answer} ({trial.reason})")

    def _check_end(self, name: str, answer: Answer, cells: Sequence[str] = ()) -> None:
        if name in self.trials:
            return
        trials = self._trials(self._run(name, cells))
        if not (right := [trial for trial in trials if trial.answer == answer]):
            raise self._wrong_end(name, answer, trials)
        self._record(name, replace(right[0], cells=[trial.cells[0] for trial in right]))

    def _measure_ends(self, good: str, bad: str) -> None:
        ends: tuple[tuple[str, Answer], ...] = (good, "good"), (bad, "bad")
        for name, answer in ends:
            if name in self.trials:
                continue
            trials = self._trials(self._run(name, self.trials[good].cells if name == bad else ()))
            measured = [trial for trial in trials if trial.value is not None]
            if not measured:
                raise self._wrong_end(name, answer, trials)
            if len(measured) > 1:
                cells = " and ".join(trial.cells[0] for trial in measured[:2])
                raise BadInput(f"both {cells} have the metric {self.metric}. Pass --select.")
            if name == bad:
                self._require_a_difference(self.trials[good], measured[0])
            self._record(name, replace(measured[0], answer=answer))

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
            run = self._run(name, bad.cells[:1])
            cell, trial = run.record.cells[0], self._trials(run)[0]
            if good.value is not None and bad.value is not None:
                trial = nearer_end(trial, good.value, bad.value)
            elif trial.answer == "bad" and (file := self._missing_program(name, cell)):
                trial = replace(trial, answer="unknown", reason=f"without the file {file}")
            else:
                trial = against_ends(trial, cell, self.test, _like(cell, good), _like(cell, bad))
            self._record(name, trial)
        return self.trials[name].answer

    def _missing_program(self, name: str, cell: CellResult) -> str:
        steps = (step for each in self.plan.cells if each.id == cell.id for step in each.steps)
        return failures.missing_program(cell, steps, self.lacking(name))


def _like(cell: CellResult, end: Trial) -> CellResult:
    """Return the result that an end has for the port, target and suite of `cell`."""
    cells = record.load(Path(end.run_dir)).cells
    return next(each for each in cells if diff.key(each.id) == diff.key(cell.id))


def _digest_of_plan(selection: Selection, plan: Plan) -> str:
    """Return a digest of the settings and steps, with the code and the files that those read."""
    settings, keys = selection.settings, {step.key: step.key for step in plan.steps}
    steps = (step for step in plan.steps if isinstance(step, Command | Call))
    return files.digest(
        selection.stored(settings),
        hide_credentials(repr(settings.sections.get("releases"))),
        sorted(resume_state.inputs(selection, ()).items()),
        [cell.id for cell in plan.cells],
        list(keys),
        [inputs.key_of(step, keys, settings) for step in steps],
    )


def _irrelevance(trial: Trial) -> tuple[bool, ...]:
    """Return a sort key that puts first the cell which best explains why an end is wrong."""
    has_other_metrics = "(it has " in trial.reason and "(it has none)" not in trial.reason
    return (
        trial.answer == "unknown",
        not trial.infra,
        not has_other_metrics,
        "absent" in trial.reason,
    )


def halve_releases(releases: Sequence[str], ask: Callable[[str], Answer]) -> tuple[str, list[str]]:
    """Return the last good release and the candidates for the first bad one, usually one.

    The first of `releases` is good and the last is bad.
    """
    good, bad = 0, len(releases) - 1
    unknown: set[int] = set()
    while untried := [index for index in range(good + 1, bad) if index not in unknown]:
        index = untried[len(untried) // 2]
        if (index - 1 in unknown or index + 1 in unknown) and len(untried) > 4:
            index = untried[len(untried) // 4]  # Its neighbours are likely untestable too.
        answer = ask(releases[index])
        if answer == "good":
            good = index
        elif answer == "bad":
            bad = index
        else:
            unknown.add(index)
    return releases[good], list(releases[good + 1 : bad + 1])


def halve_commits(
    good: str,
    bad: str,
    between: Callable[[Sequence[str], str], list[str]],
    ask: Callable[[str], Answer],
) -> tuple[str, list[str]]:
    """Do as `halve_releases` does, in a history that may branch and merge.

    `between` lists the ancestors of the bad commit that are no ancestors of a good one, with the
    best midpoints first.
    """
    goods, unknown, misses = [good], set[str](), 0
    while untried := [c for c in between(goods, bad) if c != bad and c not in unknown]:
        # Untestable commits come in runs, so each one in a row moves further from the middle.
        commit = untried[len(untried) * misses // (misses + 2)]
        answer = ask(commit)
        misses = misses + 1 if answer == "unknown" else 0
        if answer == "good":
            goods.append(commit)
        elif answer == "bad":
            bad = commit
        else:
            unknown.add(commit)
    return goods[-1], [*(commit for commit in between(goods, bad) if commit != bad), bad]
