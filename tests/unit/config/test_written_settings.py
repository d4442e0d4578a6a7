"""What people write in a settings file means what they meant, or is refused."""

import json
from pathlib import Path

import pytest

from rocmports.config import precedence
from rocmports.config.settings import SHARED, Settings
from rocmports.errors import BadInput
from rocmports.fetch.download import LockFile
from rocmports.rocm import releases
from rocmports.yamlfile import MAX_BYTES
from tests.support import write


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Returns the settings of a text, as they are seen from a subfolder of its repository."""
    (tmp_path / ".git").mkdir()
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")

    def load(text):
        write(tmp_path / "rocm-ports.yaml", text)
        return precedence.load({}, SHARED, [option.name for option in SHARED])

    return load


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("A=1, B=2", {"A": "1", "B": "2"}),
        ("A=1; B=x, y", {"A": "1", "B": "x, y"}),
        ("[A=1, B=2]", {"A": "1", "B": "2"}),
        ("{A: 1, B: ''}", {"A": "1", "B": ""}),
        ("'A=1, B=2'", {"A": "1, B=2"}),
        ("\n  - A=1, b=2", {"A": "1, b=2"}),
        ("RUST_LOG=info,hip=debug", {"RUST_LOG": "info,hip=debug"}),
        ("CFLAGS=-O2 -DN=1", {"CFLAGS": "-O2 -DN=1"}),
    ],
)
def test_variables(load, text, variables):
    settings = load(f"env: {text}")
    assert dict(settings.env) == variables
    assert [*precedence.remarks(settings)] == ["Settings: ../rocm-ports.yaml"]


@pytest.mark.parametrize("text", ["A=1,B=2", "A=1 B=2"])
def test_what_may_be_two_variables_is_pointed_out(load, text):
    assert "yaml:1: B= is read as part of A" in [*precedence.remarks(load(f"env: {text}"))][1]


def test_two_mirrors_on_one_line(load):
    settings = load("mirror: https://a/=http://b/, https://c/=http://d/")
    assert settings.mirror == (("https://a/", "http://b/"), ("https://c/", "http://d/"))


def test_null_sets_nothing_and_a_quoted_tilde_is_the_home_folder(load):
    settings = load("source: ~\nref: null\nout: '~'")
    assert (settings.source, settings.ref, settings.out) == (None, None, Path.home().resolve())


def test_a_folder_for_images_starts_from_the_file(load, tmp_path):
    settings = load("push: images\npull: ghcr.io/team")
    assert settings.stored(SHARED) == {"push": [f"{tmp_path}/images"], "pull": ["ghcr.io/team"]}


def test_a_lock_file_in_the_current_folder_is_still_the_one(load, tmp_path):
    assert load("").lock == tmp_path / "rocm-ports.lock"
    nearer = write(tmp_path / "below/rocm-ports.lock")
    assert load("").lock == nearer


@pytest.mark.parametrize("version", ["1", "1.0", "'1'", "1.0.0"])
def test_versions(load, version):
    assert load(f"version: {version}\njobs: 3").jobs == 3


def test_anchors_and_merge_keys(load):
    settings = load("""
        x-site: &site {channel: image, base: "site/rocm:7.0", packages: [gdb]}
        x-other: &other {base: other, gfx: &target gfx90a}
        gfx: *target
        releases:
          7.0-site: *site
          7.1-site: {packages: [], <<: [*site, *other]}
    """)
    rows = releases.table(settings.sections)
    assert settings.gfx == ("gfx90a",) and rows["7.0-site"].packages == ("gdb",)
    row = rows["7.1-site"]
    assert (row.base, row.gfx, row.packages) == ("site/rocm:7.0", "gfx90a", ())


LAUGHS = "x-0: &a0 x\n" + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS, "limit of 1 MiB or 65,536 values"),
        (f"ref: &a {'x' * (MAX_BYTES // 2)}\nskip: [*a, *a, *a]", "limit of 1 MiB"),
        ("skip: &a [*a]", "nested more than 32 levels"),
        ("<<: text", "<< takes a mapping"),
        ("skip: !tf/7.2", "!tf/7.2 is a YAML tag"),
        ("version: 0.1", "Write 'version: 1'"),
        ("version: 2.0", "upgrade rocm-ports"),
        ("jobs: 1\n---\njobs: 2", "another document; remove it"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(load, text, message):
    with pytest.raises(BadInput, match=rf"rocm-ports.yaml:\d+: .*{message}"):
        load(text)


def test_a_checksum_in_upper_case(tmp_path):
    document = {"version": 1, "downloads": {"u": {"url": "u", "sha256": "AB" * 32}}}
    lock = LockFile(write(tmp_path / "rocm-ports.lock", json.dumps(document)))
    assert lock.read()["u"]["sha256"] == "ab" * 32


def test_a_lock_file_with_a_merge_conflict_gets_its_line(tmp_path):
    with pytest.raises(BadInput, match="line 2 is not JSON"):
        LockFile(write(tmp_path / "rocm-ports.lock", "{\n<<<<<<< HEAD\n")).read()


def test_a_variable_of_the_file_that_a_flag_drops_is_pointed_out(load):
    settings = load("env: A=1, B=2").but(env=["B=3"])
    _, warning = precedence.remarks(settings)
    assert "yaml:1: A is left out, as --env replaces the whole list" in warning


def test_a_copy_takes_python_values(tmp_path):
    settings = Settings().but(prebuilt=True, jobs=4, out=tmp_path, env={"A": "b=c", "N": 2})
    assert (settings.prebuilt, settings.jobs, settings.out) == (True, 4, tmp_path)
    assert settings.env == (("A", "b=c"), ("N", "2"))
    assert not settings.but(prebuilt=False).prebuilt and Settings().but(prebuilt="true").prebuilt
    with pytest.raises(BadInput, match="Give it as text"):
        settings.but(rocm=7.10)
