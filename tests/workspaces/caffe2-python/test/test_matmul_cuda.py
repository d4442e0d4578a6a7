import torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests, onlyCUDA
from torch.testing._internal.common_utils import TestCase


class TestMatmulCuda(TestCase):
    @onlyCUDA
    def test_identity(self, device):
        matrix = torch.rand(8, 8, device=device)
        self.assertEqual(matrix @ torch.eye(8, device=device), matrix)


instantiate_device_type_tests(TestMatmulCuda, globals(), except_for="cpu")
