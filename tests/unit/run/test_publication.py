"""Publishing replaces whole sets of files, or nothing."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rocmports.plan import products
from rocmports.results.change import Change
from rocmports.results.diff import Comparison
from rocmports.results.model import CellResult, Record
from rocmports.run import publication
from rocmports.run.run_folder import Run
from rocmports.system import files
from rocmports.system.operating import native
from tests.support import write


def packed(top, text, name="a.tar.gz", cell="app/7.2/gfx1100/bundle", **more):
    path = write(top / "cache" / text / name, text)
    made = {"path": str(path), "sha256": files.sha256(path), **more}
    made["manifest"] = str(write(Path(f"{path}.manifest.json"), f"of {text}"))
    archives = [products.to_publish(made, f"dist/{name}")]
    return CellResult(id=cell, outcome="passed", archives=archives)


def publish(top, *cells, **more):
    return publication.publish(Run(top / "run", Record(cells=list(cells)), **more), top)


def dist(top):
    found = (path for path in top.glob("dist/**/*") if path.is_file() and path.name != ".gitignore")
    return {str(path.relative_to(top / "dist")): path.read_text() for path in found}


def test_a_failure_withholds_only_the_products_of_its_port_release_and_targets(tmp_path):
    publish(
        tmp_path,
        packed(tmp_path, "1", "family.zip", targets=["gfx1100", "gfx1101"]),
        packed(tmp_path, "2", "target.zip", "app/7.2/gfx942/bundle"),
        packed(tmp_path, "3", "release.zip", "app/7.1/gfx1101/bundle"),
        packed(tmp_path, "4", "port.zip", "other/7.2/gfx1101/bundle"),
        CellResult(id="app/7.2/gfx1101/unit", outcome="failed", status=1),
    )
    assert {n for n in dist(tmp_path) if n.endswith("zip")} == {
        "target.zip",
        "release.zip",
        "port.zip",
    }


def test_a_failed_comparison_withholds_everything(tmp_path):
    slowed = Comparison("old", "new", fail_on=["slowed"])
    slowed.changes["slowed"].append(Change("", "", "time", "1 s", "2 s"))
    publish(tmp_path, cell := packed(tmp_path, "slow"), comparison=slowed)
    assert not dist(tmp_path) and "comparison" in cell.archives[0]["withheld"]


@pytest.mark.parametrize(
    ("name", "apart"),
    [("a-7.2.zip", "a-7.2-{}.zip"), ("a.tar.gz", "a-{}.tar.gz"), ("a.whl", "{}/a.whl")],
)
def test_different_products_of_one_name_are_all_kept(tmp_path, name, apart):
    cells = {g: packed(tmp_path, g, name, f"app/7.2/{g}/bundle") for g in ("gfx1100", "gfx1101")}
    publish(tmp_path, *cells.values())
    for gfx, cell in cells.items():
        path, (made,) = tmp_path / "dist" / apart.format(gfx), cell.archives
        assert (made["path"], path.read_text()) == (str(path), gfx)
        assert Path(made["manifest"]).read_text() == f"of {gfx}"
        assert Path(f"{path}.sha256").read_text() == f"{made['sha256']}  {path.name}\n"


def test_a_full_disk_changes_no_file_and_is_status_3(tmp_path, monkeypatch):
    publish(tmp_path, packed(tmp_path, "old a"), packed(tmp_path, "old b", "b.zip"))
    before, copy = dist(tmp_path), shutil.copyfile

    def until_full(source, target):
        copy(source, target)
        if source.name == "b.zip":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", until_full)
    run = publish(tmp_path, packed(tmp_path, "new a"), packed(tmp_path, "new b", "b.zip"))
    assert (run.status, dist(tmp_path)) == (3, before)


def test_a_file_that_is_not_the_checked_one_is_not_published(tmp_path):
    cell = packed(tmp_path, "checked")
    write(Path(cell.archives[0]["path"]), "another")
    assert publish(tmp_path, cell).status == 3 and "has changed" in cell.reason
    assert not dist(tmp_path)


def test_the_shelf_keeps_a_product_that_another_run_removes(tmp_path):
    record = Record(cells=[packed(tmp_path, "mine")])
    with publication.Shelf(tmp_path / "cache") as shelf:
        shelf.hold(record)
        shutil.rmtree(tmp_path / "cache/mine")
        publication.publish(Run(tmp_path / "run", record), tmp_path, shelf.folders)
    assert dist(tmp_path)["a.tar.gz"] == "mine" and not list(tmp_path.glob("cache/scratch/*"))


def test_an_archive_never_lies_beside_the_side_files_of_another(tmp_path, monkeypatch):
    """A kill may come after any rename, and other runs may publish at the same time."""
    publish(tmp_path, packed(tmp_path, "old"))
    archive, rename, seen = tmp_path / "dist/a.tar.gz", native.replace, []

    def watched(scratch, path):
        rename(scratch, path)
        if path.name.startswith(archive.name):
            text, sha256 = archive.read_text(), files.sha256(archive)
            for side in archive.parent.glob("a.tar.gz.*"):
                seen.append(side.read_text() in (f"of {text}", f"{sha256}  a.tar.gz\n"))

    monkeypatch.setattr(native, "replace", watched)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda text: publish(tmp_path, packed(tmp_path, text)), "xyz"))
    assert seen == [True] * 9 and [run.status for run in runs] == [0, 0, 0]
