"""What ports may ask of a release, and the table of channels."""

from dataclasses import replace

import pytest

from rocmports.errors import BadInput
from rocmports.plan.channels import CHANNELS
from rocmports.plan.steps import DOCKER
from rocmports.rocm import releases

ROWS = releases.table({})
KEYS = ("7.2-debian", "7.2", "image", "pip", "therock", "amd-apt", "debian", "amd", "all")


def test_every_channel_is_in_the_table_and_has_its_dockerfile():
    assert tuple(CHANNELS) == releases.CHANNEL_NAMES
    without = [name for name in CHANNELS if not (DOCKER / f"{name}.Dockerfile").is_file()]
    assert without == [name for name, channel in CHANNELS.items() if channel.host_only]


@pytest.mark.parametrize(
    ("release", "keys"),
    [
        (releases.lookup("7.2.1", ROWS), ["all", "amd", "amd-apt", "7.2"]),
        (ROWS["10.0"], ["all", "amd", "therock"]),
        (ROWS["10.2-pip"], ["all", "amd", "therock", "pip"]),
        (ROWS["6.4-debian"], ["all", "debian"]),
        (replace(ROWS["7.0"], channel="image"), ["all", "amd", "image"]),
        (replace(ROWS["7.2-debian"], channel="image"), ["all", "debian", "7.2-debian"]),
    ],
)
def test_data_is_chosen_from_general_to_exact(release, keys):
    assert release.collect({key: [key] for key in KEYS}) == keys
    assert release.choose({key: key for key in KEYS}) == keys[-1]
    assert release.choose({"5.7-debian": "other"}) is None


def test_capabilities_of_the_shipped_rows():
    assert [n for n, row in ROWS.items() if not row.provides("RCCL")] == ["6.4-debian"]
    assert [n for n, r in ROWS.items() if not r.provides("miopen")] == ["5.7-debian", "6.4-debian"]
    assert [n for n, row in ROWS.items() if row.has_source_tags] == ["6.4", "7.0", "7.1", "7.2"]
    with pytest.raises(BadInput, match="miopen"):
        ROWS["7.2"].provides("mlopen")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"suite": "sid main"}, "not a Debian suite"),
        ({"snapshot": "2026-10-30"}, "not a moment"),
        ({"snapshot": "20261330T120000Z"}, "not a moment"),
        ({"snapshot": "2026113T120000Z"}, "not a moment"),
        ({"channel": "amd-apt", "suite": "sid"}, "need 'channel: debian'"),
        ({"lacks": "mlopen"}, "miopen"),
        ({"packages": {"a": "b"}}, "list of names"),
    ],
)
def test_a_row_with_a_wrong_key_is_refused(keys, message):
    with pytest.raises(BadInput, match=message):
        releases.table({"releases": {"7.2-mine": {"channel": "debian", "base": "b", **keys}}})
