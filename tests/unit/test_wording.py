"""Help and messages use the field's words, as the manual does."""

import ast
import re

import pytest

from tests.helpers.docs import CATALOG
from tests.support import REPOSITORY

INSTEAD = {
    r"cells?": "matrix entry",
    r"cards?": "real GPU, or GPU name",
    r"leas(e|es|ed|ing)": "lock",
    r"reuse[sd]?": "cached",
    r"offer(s|ed)?": "provide, or available",
    r"evidence": "a kernel launch",
    r"thinn(ing|ed)": "removing other GPUs' code",
    r"trials?": "smoke test",
    r"figures?": "metrics, or timings",
    r"processors?": "CPU",
    r"(release|Debian's) rows?": "release",
    r"only written": "untested",
    r"kernel data": "kernel files",
}
KEPT = ("it has no list of cells",)  # This names a key of run.json.
# A word that touches one of these marks belongs to a name, such as evidence-run or `cells`.
PATTERNS = {re.compile(rf"(?i)(?<![\w`|-])({word})(?![\w`|-])"): to for word, to in INSTEAD.items()}


def dropped_words(text):
    for phrase in KEPT:
        text = text.replace(phrase, "")
    found = ((pattern.search(text), better) for pattern, better in PATTERNS.items())
    return [f"write {better!r} for {match[0]!r} in {text!r}" for match, better in found if match]


def phrases(source):
    """Yield the strings that have several words, apart from docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and node not in docstrings and " " in node.value:
            yield node.value


def test_the_check_finds_messages_and_passes_over_names():
    source = '"""A cell."""\nsay(f"{n} cells ran", record["cells"], "Remove evidence-run.")'
    assert [text for text in phrases(source) if dropped_words(text)] == [" cells ran"]


@pytest.mark.parametrize("package", ["rocmports", "frameworks"])
def test_messages_and_flags(package):
    assert not [
        f"{path.relative_to(REPOSITORY)}: {advice}"
        for path in (REPOSITORY / package).rglob("*.py")
        for text in phrases(path.read_bytes())
        for advice in dropped_words(text)
    ]


def test_the_summaries_of_tasks():
    assert not [advice for task in CATALOG.tasks for advice in dropped_words(task.summary)]
