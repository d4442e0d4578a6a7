"""The ways in which people name a GPU."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.errors import BadInput
from rocmports.rocm import targets


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("MI300X", ["gfx942"]),
        (
            "AMD Radeon RX 7900 XTX, Strix Halo; gfx90a 1030",
            ["gfx1100", "gfx1151", "gfx90a", "gfx1030"],
        ),
        ("rx7800xt mi250", ["gfx1101", "gfx90a"]),
        ("AMD Radeon(TM) AI PRO R9700", ["gfx1201"]),
        ("gfx90a-xnack+,Native", ["gfx90a", "native"]),
        ("gfx12-generic", ["gfx1200", "gfx1201"]),
    ],
)
def test_names(text, meant):
    assert [gfx for name in targets.parse_list([text]) for gfx in targets.members(name)] == meant


@pytest.mark.parametrize(
    ("text", "suggested"), [("gfx110", True), ("H100", False), ("cuda", False)]
)
def test_only_what_is_close_is_suggested(text, suggested):
    with pytest.raises(BadInput) as raised:
        targets.parse(text)
    assert ("Did you mean" in str(raised.value)) == suggested


def test_each_card_has_one_known_target():
    assert all(
        targets.parse(name) == gfx in targets.TARGETS for name, gfx in targets.CARD_NAMES.items()
    )


@given(st.text())
def test_any_text_gives_targets_or_a_refusal(text):
    try:
        names = targets.parse_list([text])
    except BadInput as error:
        assert "unknown GPU target" in str(error)
    else:
        assert {*names} <= {*targets.TARGETS, *targets.FAMILIES, targets.NATIVE}
