"""Checkouts are copied and never changed, and builds are reused only while they are current."""

import json
import os
import shutil

from rocmports.cache.stamps import Stamps
from rocmports.fetch import private_copy
from rocmports.plan.steps import Step
from rocmports.results.model import Verdict
from tests.support import commit, write


def test_a_removed_build_folder_takes_its_stamps_along(tmp_path):
    folder = tmp_path / "builds/one/bin"
    folder.mkdir(parents=True)
    stamps = Stamps(tmp_path, Step(name="build", outputs=(folder,)))
    stamps.end("key", Verdict())
    assert stamps.recall("key")
    shutil.rmtree(folder.parent)
    folder.mkdir(parents=True)  # As configuring does, before anything is built.
    assert not stamps.recall("key")


def test_only_changed_files_are_written(source, tmp_path):
    copy = tmp_path / "copy"
    write(source / "ignored")
    write(source / "folder/inner")
    (source / "link").symlink_to("folder")
    commit(source)
    write(source / "module/file")
    commit(source / "module")
    private_copy.sync(source, copy)
    assert (copy / "module/file").exists() and not (copy / "ignored").exists()
    with private_copy.accepting_changes(copy):
        write(copy / "tests", "hipified")
    (source / "link").unlink()
    write(source / "link/inner", "now a folder")
    (source / "build.sh").chmod(0o755)
    assert not private_copy.sync(source, copy).unchanged
    assert (copy / "tests").read_text() == "hipified" and os.access(copy / "build.sh", os.X_OK)
    assert (copy / "link/inner").read_text() and not (copy / "folder/inner").read_text()


def test_a_copy_that_names_no_writers_gives_back_what_builds_wrote(tmp_path):
    source, copy = write(tmp_path / "tree/a.c").parent, tmp_path / "copy"
    synced = private_copy.sync(source, copy)
    with private_copy.accepting_changes(copy):
        made = write(copy / "made.h")
    manifest = json.loads((path := tmp_path / "copy.json").read_text())
    del manifest["writers"]
    path.write_text(json.dumps(manifest))
    assert private_copy.holds(copy, synced.fingerprint)
    assert not private_copy.sync(source, copy, avoid=[copy]).unchanged and not made.exists()
    assert not private_copy.holds(copy, synced.fingerprint)
