"""Finds the commands, links and YAML blocks of the manual, each as a test's case."""

import re
import shlex

import invoke
import pytest

from rocmports.cli import arguments, namespace
from rocmports.cli.task import COMMAND_LINE
from rocmports.errors import BadInput
from tests.support import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
CATALOG = namespace.complete(namespace.shipped())


def check_task(words):
    """Parse as the command does, and read each value. Only files need not exist."""
    ns = namespace.shipped()
    namespace.complete(ns)
    arguments.extend_parser()
    COMMAND_LINE.set(words)
    parser = invoke.parser.Parser(ns.to_contexts(), invoke.parser.ParserContext())
    _, context = parser.parse_argv(words)
    assert context.name == words[0]
    for option in ns[context.name].options:
        given = context.args[option.name].value
        if given and given is not True:
            try:
                option.parse([given] if isinstance(given, str) else given)
            except BadInput as error:
                assert "does not exist" in str(error)


def commands(text):
    text = text.replace("\\\n", " ")
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
    for line in lines + re.findall(r"`((?:rocm-ports|invoke|nox|ci/nox\.sh) [^`]+)`", text):
        if words := shlex.split(re.split(r" (?:\||>>?|&&) ", line)[0], comments=True):
            yield words


def links(text):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", text)


def yaml_blocks(text):
    return re.findall(r"```yaml\n(.*?)```", text, re.S)


def each(find, wanted=bool):
    """Run a test for each `page` and `item` that `find` gives and `wanted` accepts."""
    cases = [
        pytest.param(page, item, id=f"{page.name}-{number}")
        for page in PAGES
        for number, item in enumerate(filter(wanted, find(page.read_text())))
    ]
    assert cases, "the manual has nothing for this test to check"
    return pytest.mark.parametrize(("page", "item"), cases)
