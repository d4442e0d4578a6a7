import bitsandbytes
import einops


def test_quantize():
    assert bitsandbytes.quantize(0.5) == 63


def test_the_extra_is_installed():
    assert callable(einops.rearrange)
