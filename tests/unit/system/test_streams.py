"""Output that is read in pieces gives what the whole would, wherever the pieces end."""

import random
import re

import pytest

from rocmports.system import log_file, streams

PARTS = [b"a", b"b ", b"\n", b"\r", b"\x1b", b"[", b"\x1b[1;31m", b"m", "✓".encode(), b"\xe2"]


def samples(count=300):
    chance = random.Random(1)
    return [b"".join(chance.choices(PARTS, k=chance.randrange(60))) for _ in range(count)]


def whole(data):
    text = re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", data.decode(errors="replace"))
    return re.sub(r"\r{0,3}\n|\r", "\n", text)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_colour_codes_line_endings_and_letters_may_be_cut_anywhere(tmp_path, monkeypatch, size):
    monkeypatch.setattr(streams, "PIECE", size)
    for data in samples():
        (tmp_path / "log").write_bytes(b"$ x\n" + data)
        assert "".join(streams.pieces(tmp_path / "log", 4)) == whole(data)


def test_timestamps_stay(tmp_path):
    (tmp_path / "log").write_bytes(b"[00:00:11.000] ask not\r\n12:00:00 noon")
    lines = streams.lines(streams.pieces(tmp_path / "log"))
    assert list(lines) == ["[00:00:11.000] ask not", "12:00:00 noon"]


def test_an_enormous_line_comes_in_parts(monkeypatch):
    monkeypatch.setattr(streams, "PIECE", 4)
    lines = streams.lines(["a\nbc", "defg", "hijk", "l\n\nm"])
    assert list(lines) == ["a", "bcde", "fghi", "jkl", "", "m"]


@pytest.mark.parametrize("pattern", [r"(?m)^a", r"(?m)a$", r"\Aa|m\Z", r"\b\w{1,3}\s\S", "(?<=a)m"])
def test_matches_are_those_of_the_whole_text(monkeypatch, pattern):
    monkeypatch.setattr(streams, "REACH", 6)
    for text in map(whole, samples()):
        found = streams.matches(re.compile(pattern), re.findall("(?s).{1,3}", text))
        assert [match[0] for match in found] == re.findall(pattern, text)


def test_a_huge_stored_log_keeps_its_start_and_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(log_file, "HEAD", 4)
    monkeypatch.setattr(log_file, "TAIL", 3)
    writer = log_file.LogWriter(tmp_path / "log")
    for data in (b"ab", b"cdef", b"ghijk", b"l"):
        writer.write(data)
        writer.flush()
    writer.close()
    assert (tmp_path / "log").read_text() == "abcd\n[5 bytes of output left out]\njkl"
