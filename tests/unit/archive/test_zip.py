"""Writing zip files, and extracting any archive by Windows' rules."""

import io
import os
import random
import subprocess
import tarfile
import zipfile

import pytest

from rocmports.archive.extract import extract
from rocmports.archive.writer import File, Link, Text, write
from rocmports.binary.blob import Edit
from rocmports.errors import BadInput, Failed
from rocmports.system.operating import native

MIB = 1 << 20


@pytest.mark.parametrize("zip64_from", [zipfile.ZIP64_LIMIT, MIB // 2])
def test_a_zip_is_reproducible_and_others_read_it(tmp_path, monkeypatch, zip64_from):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    data = random.Random(1).randbytes(4 * MIB + 5)
    (tmp_path / "large").write_bytes(data)
    (tmp_path / "empty").touch()
    members = {
        "b/lib/large": File(tmp_path / "large", lambda file: [Edit(7, 3 * MIB, b"new")]),
        "b/lib/link": Link("large"),
        "b/empty": tmp_path / "empty",
        "b/bin/é": Text("#!/bin/sh\n", executable=True),
    }
    first = write(tmp_path / "a.zip", members, 1)
    os.utime(tmp_path / "large", (5, 5))
    assert write(tmp_path / "b.zip", members, 3) == first
    assert (b"PK\6\6" in (tmp_path / "a.zip").read_bytes()[-100:]) == (zip64_from <= MIB)
    extract(tmp_path / "a.zip", tmp_path / "ours")
    argv = ["unzip", "-q", "a.zip", "-d", "theirs"]
    subprocess.run(argv, cwd=tmp_path, check=True, env={"LC_ALL": "C.UTF-8"})
    for top in (tmp_path / "ours/b", tmp_path / "theirs/b"):
        wanted = data[:7] + b"new".ljust(3 * MIB, b"\0") + data[7 + 3 * MIB :]
        assert (top / "lib/link").is_symlink() and (top / "lib/link").read_bytes() == wanted
        assert (top / "bin/é").stat().st_mode & 0o100 and (top / "empty").read_bytes() == b""


@pytest.mark.parametrize("name", ["a\\b", "caf\udce9"])
def test_a_name_that_a_zip_cannot_hold_is_refused(tmp_path, name):
    with pytest.raises(Failed, match=r"a zip cannot hold the name .* --format tar\.gz"):
        write(tmp_path / "a.zip", {name: Text("")}, 1)
    assert not (tmp_path / "a.zip").exists()


def test_backslashes_in_a_zip_from_windows_part_folders(tmp_path):
    for name, member in (("good", "bin\\a.dll"), ("bad", "bin\\..\\..\\a.dll")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            info = zipfile.ZipInfo(member)
            info.create_system = 0
            archive.writestr(info, "text")
    extract(tmp_path / "good", tmp_path / "out")
    assert (tmp_path / "out/bin/a.dll").read_text() == "text"
    with pytest.raises(BadInput, match="would land outside"):
        extract(tmp_path / "bad", tmp_path / "out")


@pytest.fixture
def as_on_windows(tmp_path, monkeypatch):
    """Extracts files, which are bytes, and links, which are text."""
    monkeypatch.setattr(native, "NAME", "windows")

    def unpacked(members, **more):
        with tarfile.open(tmp_path / "a.tar", "w") as tar:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                if isinstance(content, str):
                    info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
        extract(tmp_path / "a.tar", out := tmp_path / "out", **more)
        assert not any(path.is_symlink() for path in out.rglob("*"))
        return {str(p.relative_to(out)): p.read_bytes() for p in out.rglob("*") if p.is_file()}

    return unpacked


def test_on_windows_a_link_becomes_a_copy(as_on_windows):
    members = {
        "./llvm": "lib/llvm",
        "./cc": "llvm/clang++",
        "./lib/llvm/clang++": "../llvm/clang",
        "./lib/llvm/clang": b"\r\n\x1a",
        "./self": ".",
        "./loop": "loop",
        "./gone": "nothing",
    }
    copies = ("cc", "llvm/clang", "llvm/clang++", "lib/llvm/clang", "lib/llvm/clang++")
    left = {"self": b".", "loop": b"loop", "gone": b"nothing"}
    assert as_on_windows(members) == dict.fromkeys(copies, b"\r\n\x1a") | left


def test_on_windows_folders_that_link_to_each_other_are_copied_to_an_end(as_on_windows):
    found = as_on_windows({"a/b": "../b", "b/a": "../a", "a/x": b"x", "b/y": b"y"})
    assert found["a/b/y"] == b"y" and found["b/a/x"] == b"x" and len(found) < 12


@pytest.mark.parametrize(
    "name", ["..\\a", "a\\b", "C:/a", "C:a", "a:stream", "a/NUL", "com1.txt", "a./b", ".. /a", "a?"]
)
def test_on_windows_a_name_that_is_not_plain_is_refused(as_on_windows, name):
    with pytest.raises(BadInput, match="Windows cannot hold its member"):
        as_on_windows({name: b""})


@pytest.mark.parametrize("target", ["../a.tar", "/etc", "C:/Windows", "..\\a.tar"])
def test_on_windows_nothing_is_copied_from_outside(as_on_windows, target):
    with pytest.raises(BadInput, match="leads outside the folder"):
        as_on_windows({"link": target})
    assert as_on_windows({"link": target}, outward_links=True) == {"link": target.encode()}
