"""The manual's commands and links are real, its pages are short, and every flag has help."""

import re
import runpy

import pytest

from rocmports.rocm import releases
from tests.helpers.docs import CATALOG, check_task, commands, each, links
from tests.support import REPOSITORY

WRITTEN = sorted(page for page in REPOSITORY.glob("docs/*.md") if page.stem not in ("api", "flags"))


@each(commands, lambda words: re.match("(rocm-ports|invoke) [a-z]", " ".join(words)))
def test_a_task(page, item, monkeypatch):
    monkeypatch.chdir(REPOSITORY / "examples/saxpy")
    check_task(item[1:])


@each(commands, lambda words: words[0] in ("nox", "ci/nox.sh") and "-s" in words)
def test_a_session(page, item):
    stages = "test", "build", "bundle"
    of_rows = {f"{stage}-rocm-{row}" for stage in stages for row in releases.table({})}
    own = re.findall(r"def (\w+)\(session: nox.Session\)", (REPOSITORY / "noxfile.py").read_text())
    session = item[item.index("-s") + 1]
    assert session in {*of_rows, *own}
    if session in of_rows and "--" in item:
        after = item[item.index("--") + 1 :]
        check_task(["run", *(word for word in after if word not in [p.id for p in CATALOG.ports])])


@each(commands, lambda words: words[0].startswith("ci/"))
def test_a_script(page, item):
    assert (REPOSITORY / item[0]).stat().st_mode & 0o111


@each(links)
def test_a_link(page, item):
    path, _, anchor = item.partition("#")
    target = page.parent / path if path else page
    assert target.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings]


def test_every_task_and_flag_has_help():
    for task in CATALOG.tasks:
        assert task.summary and all(option.help for option in task.options), task.name


def test_the_page_of_flags_is_that_of_the_code():
    maker = runpy.run_path(str(REPOSITORY / "docs/make_flags.py"))
    assert maker["PAGE"].read_text() == maker["page"](), "run python docs/make_flags.py"


def quoted_messages(text):
    rows = re.findall(r"(?m)^\| (`.*?`) \|", text.partition("| Message | What to do |")[2])
    return [message for row in rows for message in re.findall("`(.+?)`", row)]


@each(quoted_messages)
def test_troubleshooting_quotes_a_real_message(page, item):
    assert any(item in path.read_text() for path in REPOSITORY.glob("rocmports/**/*.py"))


def test_the_written_pages_are_short():
    assert sum(len(page.read_text().split()) for page in WRITTEN) <= 24_500


@pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)
def test_a_page_is_in_the_readme_and_starts_with_an_example(page):
    assert f"(docs/{page.name})" in (REPOSITORY / "README.md").read_text()
    before_the_example = page.read_text().partition("```")[0]
    assert page.name == "glossary.md" or len(before_the_example.split()) < 100


@pytest.mark.parametrize("page", [REPOSITORY / "README.md", *WRITTEN], ids=lambda page: page.name)
def test_a_page_uses_the_words_of_the_field(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    ours = r"\b(cells?|leas(?:e|es|ed)|thinn\w+|evidence|trials?|kernel data|only written)\b"
    assert not re.findall(ours, prose, re.I)
