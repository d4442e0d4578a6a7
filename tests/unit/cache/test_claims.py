"""A suite tests the build that it asked for, whatever other runs and steps do."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

from rocmports.plan.steps import Call
from rocmports.scheduler.runner import Observer
from rocmports.system.activity import Activity
from tests.helpers.steps import outcome, run, shell
from tests.support import eventually


def build(tmp_path, word, name="one"):
    made = tmp_path / "cache/builds" / name / "made"
    return shell(
        f"build {name}", f'echo {word} >"$1"', made, outputs=(made,), workspace=made.parent
    )


def expecting(word, *builds, after=()):
    script = f'for made; do [ "$(cat "$made")" = {word} ]; done'
    return shell(f"test {word}", script, *(b.outputs[0] for b in builds), needs=(*builds, *after))


class Watcher(Observer):
    def __init__(self):
        self.activities = []

    def started(self, activity):
        self.activities.append(activity)


def pausing(reached, go_on):
    return lambda runtime: reached.set() or (go_on.wait() and None)


def test_another_run_cannot_rebuild_between_a_build_and_its_test(tmp_path):
    built, go_on, watcher = threading.Event(), threading.Event(), Watcher()
    mine = build(tmp_path, "mine")
    pause = Call(name="pause", function=pausing(built, go_on), needs=(mine,))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(outcome, tmp_path, expecting("mine", mine, after=[pause]))
        built.wait()
        try:
            # A run that wants the same build does not wait.
            assert outcome(tmp_path, expecting("mine", mine)) == "passed"
            other = expecting("other", build(tmp_path, "other"))
            second = pool.submit(outcome, tmp_path, other, observer=watcher)
            eventually(lambda: second.done() or any(a.waited for a in watcher.activities))
        finally:
            go_on.set()
        assert (first.result(), second.result()) == ("passed", "passed")


def test_tests_that_write_in_a_builds_folder_never_meet_another_runs_files(tmp_path):
    folder = tmp_path / "cache/builds/one/build"
    made = shell("build", 'mkdir "$1"', folder, outputs=(folder,))
    test = shell("test", "mkdir once; sleep 0.2; test -d once", cwd=folder, needs=(made,))
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: outcome(tmp_path, test), range(3))) == {"passed"}


def test_runs_that_want_the_same_folders_in_any_order_all_end(tmp_path):
    tests = [
        expecting(f"word{n}", *(build(tmp_path, f"word{n}", name) for name in names))
        for n, names in enumerate(permutations("abc", 2))
    ]
    with ThreadPoolExecutor(len(tests)) as pool:
        assert set(pool.map(lambda test: outcome(tmp_path, test), tests)) == {"passed"}


def test_two_steps_of_one_run_with_the_same_output_take_turns(tmp_path):
    tests = [expecting(word, build(tmp_path, word)) for word in ("a", "b", "c")]
    results = run(tmp_path, *tests)
    assert [results[test.name].outcome for test in tests] == ["passed"] * 3


def test_waiting_is_neither_a_steps_time_nor_counted_against_its_limit(tmp_path, monkeypatch):
    with Activity("step", tmp_path / "log") as activity, monkeypatch.context() as patch:
        for now in (0, 1, 100):
            patch.setattr(time, "monotonic", lambda now=now: now)
            if not now:
                activity.limit(5)
            activity.waiting("a lock")
        assert activity.waited == 99 + 1
