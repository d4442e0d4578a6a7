"""What a record keeps of variables, and what the cache keeps."""

from types import SimpleNamespace

import pytest

from rocmports.config import precedence
from rocmports.config.settings import SHARED, Settings
from rocmports.engines.base import Access
from rocmports.engines.oci import Container
from rocmports.errors import BadInput
from rocmports.plan.step_secrets import secrets_of


def stored(cache, *env):
    return Settings({"env": env, "cache-dir": [str(cache)]}).stored([Settings.env])["env"]


def test_a_ticket_tells_nothing_without_its_cache(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    assert stored(here, "N=4000") == stored(here, "N=4000") != stored(here, "N=5000")
    assert stored(here, "N=4000") != stored(there, "N=4000")


def test_the_cache_shows_no_value_and_keeps_no_secret(tmp_path):
    texts = stored(tmp_path, "DB=sesame", "PGPASSWORD=sesame", "A=https://me:sesame@a.example")
    assert texts[1:] == ["PGPASSWORD=***", "A=***"]
    assert not any(b"sesame" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert Settings({"env": texts[:1], "cache-dir": [str(tmp_path)]}).env == (("DB", "sesame"),)


def test_a_value_without_a_name_is_not_shown():
    with pytest.raises(BadInput, match="NAME=VALUE") as refusal:
        Settings({"env": ["sesame"]})[Settings.env]
    assert "sesame" not in str(refusal.value)


def test_a_variable_in_another_tools_argument_is_not_stored():
    given = ["--env=A=sesame", "--env=HIP_PLATFORM=amd", "--ulimit", "nofile=9"]
    kept = Settings({"engine-arg": given}).stored([Settings.engine_arg])
    assert kept["engine-arg"] == ["--env=A=***", *given[1:]]
    with pytest.raises(BadInput, match=r"the value in --env=A=.* was not stored"):
        precedence.load(kept, SHARED, ["rocm", "gfx"])


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("--remote_header=x-api-key=sesame", "--remote_header=x-api-key=***"),
        ("-e db_password=sesame", "-e db_password=***"),
        ("--export=ALL,A=1,MY_TOKEN=sesame", "--export=ALL,A=***"),
        ("--password sesame --rm", "--password =*** --rm"),
    ],
)
def test_a_secret_in_another_tools_argument_is_neither_stored_nor_shown(given, kept):
    settings = Settings({"engine-arg": given.split()})
    assert settings.stored([Settings.engine_arg]) == {"engine-arg": kept.split()}
    assert "sesame" not in secrets_of(settings).text(given)


def test_a_ports_variables_stay_off_the_engines_command_line():
    engine = SimpleNamespace(name="docker", settings=Settings())
    env = {"OF_PORT": "sesame", "odd.name": "sesame", "HIP_PLATFORM": "amd"}
    launch = Container(engine, "box", None, Access(), None).launch(["true"], env, "/")
    assert "sesame" not in " ".join(launch.argv) and "--env=HIP_PLATFORM=amd" in launch.argv
    assert [*launch.env.values()].count("sesame") == 2
