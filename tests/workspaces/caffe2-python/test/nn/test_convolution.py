import torch
from torch.testing._internal.common_device_type import dtypes, instantiate_device_type_tests
from torch.testing._internal.common_utils import TestCase


def sums_of_four(**where):
    ones = torch.ones(1, 1, 3, 3, **where)
    return torch.nn.functional.conv2d(ones, ones[..., :2, :2]).flatten().tolist()


class TestConvolutionNN(TestCase):
    def test_sums(self):
        self.assertEqual(sums_of_four(), [4.0] * 4)


class TestConvolutionNNDeviceType(TestCase):
    @dtypes(torch.float32, torch.float64)
    def test_sums(self, device, dtype):
        self.assertEqual(sums_of_four(device=device, dtype=dtype), [4.0] * 4)


instantiate_device_type_tests(TestConvolutionNNDeviceType, globals())
