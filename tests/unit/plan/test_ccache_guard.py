"""The script through which ccache runs a preprocessor, called as old and new ccaches call it."""

import subprocess
import sys
from pathlib import Path

import pytest

import rocmports.plan
from tests.support import write

GUARD = Path(rocmports.plan.__file__).with_name("ccache_guard.py")


@pytest.fixture(params=[(), ("-o", "out.i")], ids=["printed", "in a file"])
def hashed(request, tmp_path):
    """A function that returns the text that ccache would hash, or None if it is refused."""

    def text(source, *flags):
        write(tmp_path / "my main.c", source)
        argv = [sys.executable, "-IS", GUARD, "cc", *flags, "-E", *request.param, "my main.c"]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        if done.returncode:
            return None
        return (tmp_path / "out.i").read_text() if request.param else done.stdout

    return text


def test_sources_that_give_the_same_text_are_told_apart(hashed, tmp_path):
    texts = []
    for number, comment in ("1", "a"), ("1", "a"), ("ONE", "a"), ("1", "b"):
        write(tmp_path / "its one.h", f"#define ONE 1 /* {comment} */")
        texts.append(hashed(f'#include <stdio.h>\n#include "its one.h"\nint n = {number};'))
    assert all("int n = 1;" in text for text in texts)
    assert texts[0] == texts[1] and len(set(texts)) == 3


@pytest.mark.parametrize(
    "source",
    [
        r'asm(".include \"a.s\"");',
        '#define TAKE(name) asm(".incbin " #name)\nTAKE("a.bin");',
        r'asm("nop\n.incbin \"a.bin\"");',
        '#if 0\n#embed "a.bin"\n#endif',
        '#include "absent.h"',
    ],
)
def test_a_source_that_leads_the_compiler_to_more_files_is_refused(hashed, source):
    assert hashed(source) is None


def test_a_word_that_ends_like_a_directive_is_none(hashed):
    assert hashed('char *setting = "filter.include";')


def test_a_flag_may_name_a_header_but_no_file_that_is_read_later(hashed, tmp_path):
    for name in ("first.h", "later.txt"):
        write(tmp_path / name, "")
    assert hashed("int n;", "-include", "first.h", "-DDATA=later.txt", "-I.")
    assert hashed("int n;", "-fprofile-use=later.txt") is None
