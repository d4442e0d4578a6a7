"""A pattern means in a huge log what it means to `re` in the whole text."""

import random
import re
import statistics

import pytest

from rocmports.system import streams
from rocmports.system.patterns import search

LETTERS = "aAb1 \n\n#{]é É✓✗٣\u212a\xa0"
CHARACTERS = [
    *("a", "b", "k", "1", " ", "é", "✓", ".", r"\n", r"\#", "{", "]", "{}", "\\ "),
    *(r"\w", r"\W", r"\d", r"\s", r"\S", r"\xe9", r"\u2713", r"\N{BALLOT X}", r"\141", "中"),
    *("[^a]", "[^✓\n]", "[]a]", "[^]]", r"[\]é-✓]", "[ #]", r"[\s\S]"),
]
PLACES = ["^", "$", r"\A", r"\Z", r"\b", r"\B", "(?<=é)", r"(?<!\w)", "(?#[)"]
GROUPS = ["(?:", "(?i:", "(?-i:", "(?s:", "(?a:", "(?=", "(?!"]
REPEATS = ["", "", "", "*", "+", "?", "*?", "{2}", "{,2}"]


def random_pattern(chance, depth=0):
    parts = []
    for _ in range(chance.randint(1, 3)):
        if (kind := chance.random()) < 0.2:
            parts.append(chance.choice(PLACES))
        elif kind < 0.4 and depth < 2:
            inner = [random_pattern(chance, depth + 1) for _ in range(chance.randint(1, 2))]
            parts.append(f"{chance.choice(GROUPS)}{'|'.join(inner)})")
        else:
            parts.append(chance.choice(CHARACTERS) + chance.choice(REPEATS))
    return "".join(parts)


@pytest.fixture
def huge(tmp_path, monkeypatch):
    """Returns a log that holds a text, and that is searched as one of a gigabyte would be."""
    monkeypatch.setattr(search, "IN_MEMORY", 0)
    monkeypatch.setattr(streams, "PIECE", 3)

    def written(text):
        (tmp_path / "log").write_bytes(text.encode())
        return tmp_path / "log"

    return written


def found_in(log, pattern):
    with search._finder([pattern], log, 0) as find:
        return list(find(pattern))


def test_random_patterns(huge):
    chance = random.Random(1)
    for _ in range(250):
        text = "".join(chance.choices(LETTERS, k=40))
        pattern = chance.choice(["", "", "(?i)", "(?s)", "(?u)"]) + random_pattern(chance)
        assert found_in(huge(text), pattern) == re.findall(pattern, text, re.M), (pattern, text)


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?s)\A(?!.*ERROR)",
        r"(?s)\A(?!.*FATAL)",
        r"(?s)start(.*)end\Z",
        r"(\S)\1",
        r"(?P<größe>\S)(?P=größe)",
        r"(✓)?(?(1)✓|✗)",
        "(?x) (\\d+) [ ] µs # a [ comment (\n $",
        r"(?x: e n )d|t \d",
        "{e}",
    ],
)
def test_patterns_that_reach_far_or_refer_back(huge, pattern):
    text = "start 12 µs\n✓✗ ✓✓ {e}\nERROR\nend"
    assert found_in(huge(text), pattern) == re.findall(pattern, text, re.M)


def test_a_text_with_more_letters_than_a_byte_has_values(huge):
    log = huge("".join(map(chr, range(0x4E00, 0x5000))) + "✓ ٤2\n")
    assert search.search(r"\A\w{512}\W", [r"✓ (\d+)"], log, 0) == (True, [[42.0]])
    assert search.search("✗", [], log, 0) == (False, [])


def test_a_log_of_colour_codes_is_empty(huge):
    assert search.search(r"\A\Z", [], huge("\x1b[0m"), 0) == (True, [])


def test_of_too_many_values_a_fair_sample_is_kept_but_all_are_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MOST_VALUES", 200)
    (log := tmp_path / "log").write_text("".join(f"t={n}\n" for n in range(5000)) + "u=1 u=nan")
    _, (values, spoiled) = search.search("", [r"t=(\S+)", r"=(\S+)"], log, 0)
    assert len(values) == 200 and values == sorted(values) and not spoiled
    assert 2200 < statistics.median(values) < 2800
