"""Each task's help."""

import shlex

import pytest

from rocmports.cli import help
from tests.helpers.docs import CATALOG, check_task

TASKS = {task.name: task for task in CATALOG.tasks}


@pytest.mark.parametrize("name", TASKS)
def test_it_fits_a_screen_and_its_examples_parse(name):
    lines = help.page(TASKS[name], CATALOG.ports, whole=False).splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 100
    examples = help.examples(TASKS[name])
    assert len(examples) == (1 if name == "schema" else 2)
    for example in examples:
        check_task(shlex.split(example.partition(" >")[0])[1:])


def test_it_names_the_suites_and_leaves_out_what_does_nothing():
    assert "transcribe*, bench*" in help.page(TASKS["whisper.test"], CATALOG.ports, whole=False)
    image = help.page(TASKS["whisper.image"], CATALOG.ports, whole=True)
    assert "--gfx A,B" in image and "--mirror" in image and "--threshold" not in image
    assert "--threshold" in help.page(TASKS["whisper.test"], CATALOG.ports, whole=True)


def test_the_short_page_has_a_flags_first_sentence_and_the_whole_page_the_rest():
    short, whole = (help.page(TASKS["run"], CATALOG.ports, whole=each) for each in (False, True))
    assert "How GPU suites run: auto (default), required, emulated, virtual or off.\n" in short
    assert "`required` makes" not in short and "`required` makes" in " ".join(whole.split())
