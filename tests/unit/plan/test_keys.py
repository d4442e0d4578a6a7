"""Steps that differ have different keys, and steps that are described alike have one."""

import sys
from dataclasses import dataclass, replace
from functools import partial, wraps
from operator import itemgetter

import pytest

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.gpus.detection import Machine
from rocmports.plan import planner
from rocmports.plan.port import Offer, Port, Suite
from rocmports.plan.steps import Call, Command
from rocmports.recipes.cmake import cmake_build
from tests.support import write


@dataclass
class Reader:
    word: str

    def __call__(self, output):
        return self.word

    def read(self, output):
        return self.word


class Plain:
    def __init__(self, word):
        self.words = {word, "other"}


def recursive(word):
    def again(count):
        return again(count - 1) if count else word

    return again


def decorated(word):
    @wraps(len)
    def wrapper(_):
        return word

    return wrapper


MAKERS = {
    "closure": lambda word: lambda _: word,
    "default": lambda word: lambda _, word=word: word,
    "body": lambda word: (lambda _: 1) if word == "a" else (lambda _: 2),
    "partial of a closure": lambda word: partial(lambda _, more: word, more=1),
    "closure in a list": lambda word: partial(max, [lambda: word]),
    "callable object": Reader,
    "method": lambda word: Reader(word).read,
    "object": lambda word: partial(print, Plain(word)),
    "built-in": itemgetter,
    "recursive": recursive,
    "decorated": decorated,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_functions_are_told_apart_by_all_that_is_bound_to_them(make):
    for step in (
        lambda word: Call(name=word, function=make(word)),
        lambda word: Command(name=word, argv=["true"], image=None, read=make(word)),
    ):
        assert step("a").key == step("a").key != step("b").key


def test_a_closure_may_hold_its_own_step():
    def make():
        step = Call(name="own", function=lambda runtime: runtime.say(step.name))
        return step

    assert make().key == make().key


def test_each_field_that_can_change_a_verdict_is_in_the_key():
    step = Command(name="test", argv=["a", "b"], image=None)
    changes = [{}, {"network": False}, {"timeout": 1}, {"failure_statuses": [2]}]
    changes += [{"argv": ["a"], "evidence_run": True}]
    assert len({replace(step, **change).key for change in changes}) == len(changes)


def cells(tmp_path, suites, ids=("mine",), **texts):
    offer = Offer(url="file:///repository", ref="main")
    ports = [
        Port(id=id, suites={name: Suite(s) for name, s in suites.items()}, offer=lambda _: offer)
        for id in ids
    ]
    texts = {"cache-dir": [str(tmp_path)], **{name: [text] for name, text in texts.items()}}
    request = planner.Request(
        ports=ports, settings=Settings(texts), stage="test", machine=Machine()
    )
    return planner.plan(request).cells


def test_a_closure_over_the_job_belongs_to_its_cell(tmp_path):
    def steps(job):
        folder = job.workspace
        yield job.call("shared", lambda runtime: folder.mkdir())
        yield job.call("own", lambda runtime: runtime.say(job.suite))

    one, two = cells(tmp_path, {"one": steps, "two": steps})
    assert [a.key == b.key for a, b in zip(one.steps, two.steps, strict=True)] == [True, False]


def test_builds_of_two_clones_have_two_folders(tmp_path):
    def steps(job):
        for name in ("one", "two"):
            clone = job.checkout(f"https://example.org/{name}", "main")
            yield cmake_build(job, source=clone.path, needs=[clone], hipcc_as_cxx=False).step

    (cell,) = cells(tmp_path, {"both": steps})
    assert len({step.outputs for step in cell.steps}) == 2


def test_two_ports_on_one_url_and_ref_each_get_their_clone(tmp_path):
    both = cells(tmp_path, {"test": lambda job: [job.source().step]}, ids=("one", "two"))
    clones = [step for step in planner.Plan(both).steps if "clone" in step.name]
    assert {step.path for step in clones} == {cell.steps[0].tree for cell in both}


def test_each_list_of_patches_has_its_own_copy(tmp_path):
    lists = [(), *([write(tmp_path / name / "fix.patch")] for name in "ab")]
    (cell,) = cells(tmp_path, {"test": lambda job: [job.source(each).step for each in lists]})
    assert len({step.path for step in cell.steps}) == len({step.name for step in cell.steps}) == 3


def test_variables_that_can_change_a_build_get_their_own_folder(tmp_path):
    def folder(**texts):
        return cells(tmp_path, {"test": lambda job: []}, **texts)[0].job.workspace

    assert folder() == folder(env="AMD_LOG_LEVEL=4") == folder(env="HF_TOKEN=secret")
    assert folder() != folder(env="CFLAGS=-O1") != folder(env="CFLAGS=-O2")
    # Or the name would let the value be guessed. A folder that is kept must differ all the same.
    assert folder() != folder(env="MODE=a") == folder(env="MODE=b")
    assert folder(env="MODE=1", incremental="true") != folder(env="MODE=2", incremental="true")


@pytest.mark.parametrize(
    "texts",
    [
        {"suite": "Unit"},
        {"select": "mine/7.2/*/Unit"},
        {"select": "mine/7.2/gfx942/Unit"},
        {"skip": "*/*/*/other"},
    ],
)
def test_a_suite_with_capitals_can_be_selected(tmp_path, texts):
    (cell,) = cells(tmp_path, dict.fromkeys(("Unit", "Other"), lambda job: []), **texts)
    assert cell.id.endswith("/Unit")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda job: {}["absent"], r"KeyError\('absent'\) at .*test_keys.py:\d+"),
        (lambda job: sys.exit(0), "SystemExit"),
        (lambda job: None, "TypeError"),
        (lambda job: ["make"], "'make', which is no step"),
        (lambda job: [job.command("test", "true", needs=["build"])], "AttributeError"),
    ],
)
def test_a_ports_mistake_while_planning_is_one_message(tmp_path, steps, message):
    with pytest.raises(BadInput, match=rf"mine/7.2/\w+/test.*{message}.*Correct the port"):
        cells(tmp_path, {"test": steps})
