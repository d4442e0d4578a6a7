import gzip
import io
import os
import random
import subprocess
import tarfile
import zipfile
from importlib import import_module

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from rocmports.archive import writer
from rocmports.archive.extract import extract
from rocmports.archive.writer import File
from rocmports.binary.blob import Edit
from rocmports.errors import BadInput, Failed
from rocmports.system import files

MIB = 1 << 20
LONG = "dossier é/" + "n" * 150


@pytest.fixture
def tree(tmp_path):
    top = tmp_path / "tree"
    (top / "empty").mkdir(parents=True)
    (top / "big").write_bytes(random.Random(0).randbytes(MIB) * 9)
    (top / "run").write_text("#!/bin/sh\n")
    (top / "run").chmod(0o700)
    (top / "link").symlink_to("big")
    return top


def with_gnu_tar(path, folder):
    folder.mkdir()
    if path.suffix == ".zst":
        data = zstandard.ZstdDecompressor().stream_reader(path.open("rb")).read()
        (path := path.with_suffix("")).write_bytes(data)
    done = subprocess.run(["tar", "xf", path, "-C", folder], check=True, capture_output=True)
    assert not done.stderr


def with_tarfile(path, folder):
    with tarfile.open(path) as tar:
        tar.extraction_filter = lambda member, place: member
        tar.extractall(folder)


@pytest.mark.parametrize("name", ["a.tar.gz", "a.tar.zst"])
def test_the_same_inputs_give_the_same_bytes_on_any_count_of_cores(tmp_path, tree, name):
    first = writer.write(tmp_path / name, {"top": tree}, 1)
    os.utime(tree / "big", (5, 5))
    assert writer.write(tmp_path / name, {"top": tree}, 5) == first == files.sha256(tmp_path / name)
    subprocess.run(["sha256sum", "--check", "--quiet", f"{name}.sha256"], cwd=tmp_path, check=True)
    for unpack in (with_gnu_tar, extract):
        unpack(tmp_path / name, out := tmp_path / unpack.__name__)
        assert (out / "top/link").readlink().name == "big"
        assert (out / "top/big").read_bytes() == (tree / "big").read_bytes()
        assert os.access(out / "top/run", os.X_OK) and (out / "top/empty").is_dir()


@pytest.mark.parametrize("unpack", [with_gnu_tar, with_tarfile, extract])
@pytest.mark.parametrize("last", [Edit(8 * MIB, MIB), Edit(8 * MIB + 1, 5000, b"z")])
def test_edits_become_holes(tmp_path, tree, unpack, last):
    edits = [Edit(0, 8192), Edit(8192, 8192), Edit(20_000, 7 * MIB, b"table"), last]
    expected = bytearray((tree / "big").read_bytes())
    for edit in edits:
        expected[edit.offset : edit.offset + edit.size] = edit.data.ljust(edit.size, b"\0")
    writer.write(tmp_path / "a.tar.gz", {LONG: File(tree / "big", lambda _: edits)}, 2)
    unpack(tmp_path / "a.tar.gz", tmp_path / "out")
    assert (tmp_path / "out" / LONG).read_bytes() == expected
    assert (tmp_path / "out" / LONG).stat().st_blocks * 512 < 3 * MIB


def test_a_failed_or_interrupted_write_leaves_the_old_archive_and_nothing_else(tmp_path, tree):
    def interrupted(file):
        raise KeyboardInterrupt

    path = tmp_path / "out/a.tar.gz"
    sha256 = writer.write(path, {"run": tree / "run"}, 2)
    with pytest.raises(Failed, match=r"over the limit of 1 MiB.*--max-size"):
        writer.write(path, {"top": tree}, 2, limit=MIB)
    with pytest.raises(KeyboardInterrupt):
        writer.write(path, {"a": tree, "b": File(tree / "run", interrupted)}, 2)
    assert sorted(os.listdir(path.parent)) == ["a.tar.gz", "a.tar.gz.sha256"]  # noqa: PTH208
    assert files.sha256(path) == sha256


def tar_of(*members):
    """Members as (name, type, link or content)."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, value in members:
            info = tarfile.TarInfo(name)
            info.type = kind
            if kind == tarfile.REGTYPE:
                info.size = len(value)
            else:
                info.linkname = value
            tar.addfile(info, io.BytesIO(value.encode()))
    return stream.getvalue()


FILE, LINK, HARD = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


@pytest.mark.parametrize(
    "members",
    [
        [("../victim", FILE, "x")],
        [("TOP/victim", FILE, "x")],
        [("a", LINK, ".."), ("a/victim", FILE, "x")],
        [("a", LINK, "TOP"), ("a/victim", FILE, "x")],
        [("a", LINK, "../victim")],
        [("d/a", LINK, ".."), ("b", LINK, "d/a/../victim")],
        [("a", HARD, "../victim"), ("a", FILE, "x")],
        [("a", LINK, ".."), ("b", HARD, "a/victim")],
        [("d/a", LINK, "../victim"), ("b", HARD, "d/a")],
        [("a", tarfile.CHRTYPE, "")],
        [("d/" * 70 + "a", FILE, "x")],
    ],
)
def test_nothing_escapes_the_folder(tmp_path, members):
    (tmp_path / "victim").write_text("safe")
    members = [
        (n.replace("TOP", str(tmp_path)), k, v.replace("TOP", str(tmp_path))) for n, k, v in members
    ]
    (tmp_path / "a.tar").write_bytes(tar_of(*members))
    with pytest.raises(BadInput, match=r"a\.tar is refused"):
        extract(tmp_path / "a.tar", tmp_path / "out")
    assert (tmp_path / "victim").read_text() == "safe"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tar", "out", "victim"]


def test_a_later_member_replaces_a_link_and_does_not_write_through_it(tmp_path):
    members = [("a", LINK, "../victim"), ("a", FILE, "x"), ("b", HARD, "a")]
    (tmp_path / "a.tar").write_bytes(tar_of(*members))
    extract(tmp_path / "a.tar", tmp_path / "out")
    assert (tmp_path / "out/b").read_text() == "x" and not (tmp_path / "victim").exists()


@pytest.mark.parametrize("flags", [["--format=gnu", "-z"], ["--format=pax"]])
def test_gnu_tars_own_sparse_archives(tmp_path, tree, flags):
    with (tree / "big").open("r+b") as file:
        for place in range(10, 40, 3):
            file.seek(place * MIB)
            file.write(b"data")
    subprocess.run(["tar", "-cSf", tmp_path / "a", *flags, "-C", tree, "."], check=True)
    extract(tmp_path / "a", tmp_path / "out")
    assert files.sha256(tmp_path / "out/big") == files.sha256(tree / "big")


def zip_of(name, content="content"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr(name, content)
    return stream.getvalue()


def test_wheels(tmp_path):
    (tmp_path / "a.whl").write_bytes(zip_of("pkg/file"))
    extract(tmp_path / "a.whl", tmp_path / "out")
    assert (tmp_path / "out/pkg/file").read_text() == "content"
    (tmp_path / "a.whl").write_bytes(zip_of("../file"))
    with pytest.raises(BadInput, match="outside the folder"):
        extract(tmp_path / "a.whl", tmp_path / "out")


@pytest.mark.parametrize(
    ("kind", "size", "message"),
    [
        (FILE, 1 << 50, "limit of 256.0 GiB"),
        (tarfile.GNUTYPE_LONGNAME, 1 << 40, "header is over the limit"),
        (FILE, 2 << 30, "200 times its size"),
    ],
)
def test_limits(tmp_path, kind, size, message):
    info = tarfile.TarInfo("a")
    info.type, info.size = kind, size
    zeros = zstandard.compress(bytes(16 * MIB)) * 128
    (tmp_path / "a.tar.zst").write_bytes(zstandard.compress(info.tobuf(tarfile.GNU_FORMAT)) + zeros)
    with pytest.raises(BadInput, match=message):
        extract(tmp_path / "a.tar.zst", tmp_path / "out")


def test_the_limit_on_members(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("rocmports.archive.extract"), "MAX_MEMBERS", 2)
    (tmp_path / "a.tar").write_bytes(tar_of(*((name, FILE, "") for name in "abc")))
    with pytest.raises(BadInput, match="more members than the limit of 2"):
        extract(tmp_path / "a.tar", tmp_path / "out")


TAR = tar_of((LONG, FILE, "content"), ("link", LINK, LONG), ("z", FILE, "content"))[:6144]
WHOLE = {"tar": TAR, "gz": gzip.compress(TAR), "zst": zstandard.compress(TAR), "zip": zip_of("z")}


@given(
    st.sampled_from(list(WHOLE)),
    st.integers(0, 6000),
    st.none() | st.binary(min_size=1, max_size=4),
)
def test_a_damaged_archive_is_a_clear_error(tmp_path_factory, kind, place, new):
    top, data = tmp_path_factory.mktemp("fuzz"), WHOLE[kind]
    place %= len(data)
    (top / "a").write_bytes(data[:place] + (new + data[place + len(new) :] if new else b""))
    try:
        extract(top / "a", top / "out")
    except BadInput as error:
        assert str(error).startswith(f"{top / 'a'} is ")
    else:
        assert new or (top / "out/z").read_text() == "content"
