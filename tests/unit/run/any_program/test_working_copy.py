"""The copy of the user's folder in which Python runs."""

from dataclasses import replace

import pytest

from rocmports.errors import BadInput
from rocmports.run.any_program.working_copy import Room, WorkingCopy
from rocmports.system import files
from tests.support import write


@pytest.fixture
def copy(tmp_path):
    top = tmp_path / "project"
    for name in ("a/big", "z/here/small", "runs/old", ".git/HEAD", "env/pyvenv.cfg"):
        write(top / name, "x" * (100 if name == "a/big" else 10))
    write(tmp_path / "datasets/one", "outside")
    (top / "z/data").symlink_to(tmp_path / "datasets")
    (top / "z/again").symlink_to(top / "z")
    return WorkingCopy(tmp_path / "home", [top], [top / "z/here"], [top / "runs"])


def test_no_write_reaches_the_original_and_each_is_kept(copy, tmp_path):
    top, place = copy.tops[0], copy.place_of(copy.tops[0])
    before = files.states(top), files.states(tmp_path / "datasets")
    with copy.made(Room(1000, 100), None, tmp_path / "written") as linked:
        assert (linked, {path.name for path in place.iterdir()}) == ([], {"a", "z"})
        assert (place / "z/data/one").read_text() == "outside"
        for name in ("z/data/one", "z/again/here/small", "new", "__pycache__/a.pyc"):
            write(place / name, "changed")
    assert (files.states(top), files.states(tmp_path / "datasets")) == before
    kept = {name for name, s in files.states(tmp_path / "written").items() if not s.is_folder}
    assert kept == {"z/data/one", "z/here/small", "new"} and not copy.home.exists()


@pytest.mark.parametrize("named", ["results", "."])
def test_named_places_are_copied_too_and_their_files_kept_apart(copy, tmp_path, named):
    old = write(tmp_path / "results/out.txt", "old")
    copy = replace(copy, named=[tmp_path / named, tmp_path / "datasets/new.txt"])
    names = "project/out.txt", "results/out.txt", "datasets/new.txt", "up.txt"
    with copy.made(Room(1000, 100), None, tmp_path / "written"):
        assert copy.place_of(old).read_text() == "old"
        for name in names:
            copy.place_of(tmp_path / name).write_text(name)
    assert all((tmp_path / "written" / name).read_text() == name for name in names)
    assert old.read_text() == "old"


def test_what_does_not_fit_is_linked_in_a_container_and_refused_on_the_host(copy, tmp_path):
    top, place = copy.tops[0], copy.place_of(copy.tops[0])
    with copy.made(Room(50, 100), lambda path: f"/inputs/{path.name}", tmp_path / "w") as linked:
        assert (linked, str((place / "a/big").readlink())) == ([top], "/inputs/project/a/big")
        assert not (place / "z/here/small").is_symlink()
    with pytest.raises(BadInput, match="smaller folder"), copy.made(Room(50, 9), None, tmp_path):
        pass
    assert not copy.home.exists()
