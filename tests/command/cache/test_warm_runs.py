"""Whatever came before it or runs beside it, a run gives the verdict of one on an empty cache.

WARM_RUNS_MINUTES=15 WARM_RUNS_SEED=7 pytest -s tests/command/cache/test_warm_runs.py runs it for
that long.
"""

import os
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from rocmports.system import files
from tests.helpers import cmake_project
from tests.helpers.cmake_project import FEATURES, SOUND, lay_out, verdict
from tests.support import Cli, commit, eventually, git

MINUTES = float(os.environ.get("WARM_RUNS_MINUTES", "0"))
SEED = int(os.environ.get("WARM_RUNS_SEED", "1"))

EDITS = st.tuples(st.sampled_from(sorted(FEATURES)), st.integers(0, 5))
"""A feature, and which of its other values it takes."""
VARIABLES = st.sampled_from(
    [
        ((("CFLAGS", "-DFLAG=1"),), ()),
        ((), ()),
        ((("WORD", "3"),), ()),  # No step may see this one.
        ((), ("--env=WORD=4",)),
        ((), ("--env=AMD_LOG_LEVEL=1",)),  # It changes keys, but not the build folder.
    ]
)
HARM = {
    "remove": files.remove,
    "empty": lambda path: path.write_text(""),
    "garble": lambda path: path.write_text('{"version": 1, "files": 3}'),
}
ACTIONS = {
    "edit": st.tuples(EDITS),
    "switch_branches": st.tuples(),
    "move_the_tag": st.tuples(EDITS),
    "set_variables": st.tuples(VARIABLES),
    "damage_the_cache": st.tuples(
        st.lists(st.integers(0, 9999), min_size=3, max_size=8), st.sampled_from([*HARM])
    ),
    "kill": st.tuples(
        EDITS,
        st.sampled_from([signal.SIGKILL, signal.SIGINT]),
        st.sampled_from(["build", "copy-source", "ctest", "prints"]),
        st.sampled_from([0.0, 0.02, 0.1, 0.3]),
    ),
    "run_side_by_side": st.tuples(
        EDITS, st.lists(st.tuples(st.sampled_from([None, "v1"]), VARIABLES), min_size=1, max_size=2)
    ),
}
# Hypothesis would leave most kinds out of a few short examples, so a round has each kind once.
ROUNDS = st.tuples(*(st.tuples(st.just(name), ACTIONS[name]) for name in ACTIONS)).flatmap(
    st.permutations
)


@dataclass
class History:
    """What the examples of one session share."""

    deadline: float
    cold_verdicts: dict = field(default_factory=dict)
    rounds: list = field(default_factory=list)
    tally: Counter = field(default_factory=Counter)


class WarmRuns(RuleBasedStateMachine):
    def __init__(self, parent, history):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.history, self.known, self.tally = history, history.cold_verdicts, history.tally
        self.cli = cmake_project.command(self.folder)
        self.source = commit(lay_out(self.folder / "source"))
        git(self.source, "branch", "other")
        git(self.source, "tag", "v1")
        self.branch, self.ref, self.variables = "main", None, ((), ())
        self.features = {"main": SOUND, "other": SOUND, "v1": SOUND}

    @rule(actions=ROUNDS)
    def a_round(self, actions):
        if actions in self.history.rounds:  # Hypothesis comes back to the simplest one often.
            return
        self.history.rounds.append(actions)
        for name, arguments in actions:
            if time.monotonic() < self.history.deadline:
                getattr(self, name)(*arguments)
                self.tally[name] += 1
                self.compare()

    def teardown(self):
        files.remove(self.folder)

    def start(self, ref, variables, *flags):
        shell, env = variables
        cli = Cli(self.cli.cwd, **self.cli.env, **dict(shell))
        flags += ("--ref", ref) if ref else ()
        return cli.start("small.test", "--source", self.source, "--json", *env, *flags)

    def cold(self, ref, variables):
        """The verdict on an empty cache, which is remembered for the same project and variables."""
        key = tuple(self.features[ref or self.branch].items()), variables
        if key not in self.known:
            empty = tempfile.mkdtemp(dir=self.folder)
            self.known[key] = verdict(self.start(ref, variables, "--cache-dir", empty))
            assert self.known[key][0] in (0, 1)
            files.remove(Path(empty))
        return self.known[key]

    def compare(self):
        warm = verdict(self.start(self.ref, self.variables))
        assert warm == self.cold(self.ref, self.variables)
        self.tally[f"comparisons with status {warm[0]}"] += 1

    def change(self, edit):
        (name, choice), features = edit, self.features[self.branch]
        others = [value for value in FEATURES[name] if value != features[name]]
        # Two features can break the build. They are mended, or the project would seldom build.
        features = features | {"number": SOUND["number"], "tests": SOUND["tests"]}
        features[name] = others[choice % len(others)]
        self.features[self.branch] = features
        lay_out(self.source, **features)

    def save(self):
        git(self.source, "add", "--all")
        git(self.source, "commit", "--quiet", "--allow-empty", "--message=Change")

    def edit(self, edit):
        self.change(edit)
        self.ref = None

    def switch_branches(self):
        self.save()
        self.branch, self.ref = "other" if self.branch == "main" else "main", None
        git(self.source, "switch", "--quiet", self.branch)

    def move_the_tag(self, edit):
        self.change(edit)
        self.save()
        git(self.source, "tag", "--force", "v1")
        self.features["v1"], self.ref = self.features[self.branch], "v1"

    def set_variables(self, variables):
        self.variables = variables

    def damage_the_cache(self, numbers, harm):
        for number in numbers:
            found = sorted((self.folder / "cache").rglob("*"))
            latest = max(self.folder.glob("cache/builds/*"), key=os.path.getmtime, default=None)
            idle = set(self.folder.glob("cache/builds/*")) - {latest}
            found = [p for p in found if "hooks" not in p.parts and idle.isdisjoint(p.parents)]
            if harm != "remove":
                found = [path for path in found if path.is_file()]
            if found:
                path = found[number * 7919 % len(found)]
                with suppress(PermissionError):  # Git's objects are read-only.
                    HARM[harm](path)

    def kill(self, edit, number, step, delay):
        self.change(edit)
        out = Path(tempfile.mkdtemp(dir=self.folder))
        with self.start(None, self.variables, "--out", out) as child:
            eventually(
                lambda: child.poll() is not None or any(out.glob(f"runs/*/logs/*-{step}.log"))
            )
            with suppress(subprocess.TimeoutExpired):
                child.wait(delay)
            self.tally["kills that hit"] += child.poll() is None
            child.send_signal(number)
            child.communicate()
        self.ref = None

    def run_side_by_side(self, edit, others):
        self.change(edit)
        runs = [(None, self.variables), *others]
        children = [self.start(*run) for run in runs]
        assert [verdict(child) for child in children] == [self.cold(*run) for run in runs]


@pytest.mark.timeout(1500 + 60 * MINUTES)
def test_a_warm_run_gives_the_verdict_of_an_empty_cache(tmp_path):
    history = History(time.monotonic() + (60 * MINUTES or float("inf")))
    tally = history.tally
    chosen = settings(
        max_examples=2 + int(4 * MINUTES),
        stateful_step_count=4 if MINUTES else 1,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    machine = seed(SEED)(lambda: WarmRuns(tmp_path, history))
    run_state_machine_as_test(machine, settings=chosen)
    print(f"seed {SEED}: {dict(tally)}")
    assert tally["comparisons with status 0"] and tally.keys() >= ACTIONS.keys()
