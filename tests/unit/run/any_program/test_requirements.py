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
    write(tmp_path / "needs/more.txt", "-i https://example.org/simple\n--pre\nscipy")
    text = (
        "\ufeff# Ours\r\nnumpy>=2,\\\r\n<3  # Why\r\n\r\n-r more.txt\r\nsix; os_name == 'posix'\r\n"
    )
    (tmp_path / "needs/all.txt").write_bytes(text.encode())
    url = "https://example.org/b-1-py3-none-any.whl"
    found = requirements.read([f"{WHEEL}[fast]", "needs/all.txt", url, f"c @ {url}"])
    assert found.wheels == [tmp_path / WHEEL]
    assert found.words == [
        *("app[fast]", "numpy>=2,<3", "-i", "https://example.org/simple", "--pre", "scipy"),
        *("six; os_name == 'posix'", url, f"c @ {url}"),
    ]


@pytest.mark.parametrize(
    ("text", "content", "message"),
    [
        ("absent-1-py3-none-any.whl", None, "does not exist"),
        ("absent.txt", None, "does not exist"),
        ("renamed.whl", "", "Restore the name"),
        ("numpy 2", None, "is no wheel or requirement"),
        ("--user", None, "is no wheel or requirement"),
        (".", None, "pip wheel --no-deps ."),
        ("a.txt", "-r a.txt", "includes itself"),
        ("a.txt", "-e .", "cannot follow -e"),
        ("a.txt", "six==1 \\\n  --hash=sha256:00", "cannot follow --hash"),
    ],
)
def test_bad_input(tmp_path, text, content, message):
    if content is not None:
        write(tmp_path / text, content)
    with pytest.raises(BadInput, match=message):
        requirements.read([text])
