"""What --with takes."""

import pytest

from rocmports.errors import BadInput
from rocmports.run.any_program import requirements
from tests.support import write

WHEEL = "my app/app-1.0-py3-none-any.whl"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    write(tmp_path / WHEEL)
    monkeypatch.chdir(tmp_path)


def test_wheels_requirements_and_files_of_them(tmp_path):
    file = write(tmp_path / "needs/all.txt")
    url = "https://example.org/b-1-py3-none-any.whl"
    found = requirements.read([f"{WHEEL}[fast]", "needs/all.txt", url, f"c @ {url}"])
    assert found.wheels == [tmp_path / WHEEL]
    assert (found.files, found.words) == ([file], ["app[fast]", url, f"c @ {url}"])


@pytest.mark.parametrize(
    ("text", "content", "message"),
    [
        ("absent-1-py3-none-any.whl", None, "does not exist"),
        ("absent.txt", None, "does not exist"),
        ("renamed.whl", "", "Restore the name"),
        ("numpy 2", None, "is no wheel or requirement"),
        ("--user", None, "is no wheel or requirement"),
        (".", None, "pip wheel --no-deps ."),
        ("~nouser/a.txt", None, "does not exist"),
    ],
)
def test_bad_input(tmp_path, text, content, message):
    if content is not None:
        write(tmp_path / text, content)
    with pytest.raises(BadInput, match=message):
        requirements.read([text])
