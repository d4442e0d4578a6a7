"""Our files and the user's, in one folder."""

import pytest

from rocmports.system import own_files
from rocmports.system.git import provenance
from tests.support import commit, git, write

NAMES = ["a.zip", "#a [b]*\\é ", "!a"]


def declared(path):
    own_files.declare(path)
    return write(path)


@pytest.mark.parametrize("name", NAMES)
def test_in_our_folder_git_ignores_only_our_files(tmp_path, name):
    commit(write(tmp_path / "source").parent)
    ours = declared(tmp_path / "dist/7.2" / name)
    assert own_files.made_in(tmp_path / "dist") == [tmp_path / "dist"]
    assert git(tmp_path, "status", "--porcelain") == ""
    write(tmp_path / "dist/7.2/theirs")
    assert git(tmp_path, "status", "--porcelain", "-uall").strip() == "?? dist/7.2/theirs"
    made = set(own_files.made_in(tmp_path / "dist"))
    assert made == {ours, ours.with_name(".gitignore"), tmp_path / "dist/.gitignore"}


def test_a_product_in_the_users_folder_is_no_change_to_the_source(tmp_path):
    rules = write(tmp_path / "dist/.gitignore", "*.tmp\n")
    commit(tmp_path)
    ours = declared(tmp_path / "dist/a.zip")
    assert rules.read_text() == "*.tmp\n" and provenance(tmp_path).modified is False
    assert set(own_files.made_in(ours.parent)) == {ours, ours.with_name(".made-by-rocm-ports")}
    write(tmp_path / "dist/theirs")
    assert provenance(tmp_path).modified is True
