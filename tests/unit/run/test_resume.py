"""Interrupted runs, hangs, floods of output, and carrying on afterwards."""

from rocmports.system.activity import Activity
from rocmports.system.secrets import Secrets


def test_a_secret_split_between_writes_is_hidden(tmp_path):
    with Activity(
        "step", tmp_path / "log", secrets=Secrets(["https://me:sesame@host"])
    ) as activity:
        for byte in b"via http://me:sesame@proxy":
            activity.write(bytes([byte]))
    assert (tmp_path / "log").read_text() == "via http://***@proxy"
