import os
import subprocess
import sys
from importlib.metadata import version

import torch
from torch.testing._internal.common_utils import TEST_WITH_ROCM, TestCase


class TestTorch(TestCase):
    def test_a_crash(self):
        os.abort()

    def test_a_child_imports_the_same_torch(self):
        code = "from importlib.util import find_spec; print(find_spec('torch').origin)"
        found = subprocess.check_output([sys.executable, "-c", code], text=True)
        self.assertEqual(found.strip(), torch.__file__)

    def test_it_is_told_of_rocm(self):
        self.assertTrue(TEST_WITH_ROCM)

    def test_the_targets_kernels_are_installed(self):
        self.assertEqual(version("amd-torch-device-gfx1100"), version("torch"))

    def test_that_amd_skips(self):
        self.fail("it ran")
