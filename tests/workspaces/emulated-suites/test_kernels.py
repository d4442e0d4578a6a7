import ctypes
import os

import pytest


class TestKernels:
    @pytest.mark.parametrize("word", ["right", "lacking", "overrun", "wrong"])
    def test_one(self, word):
        assert ctypes.CDLL(os.environ["KERNELS"]).try_kernel(word.encode()) == 0
