"""As much of TensorFlow's Python API as the smoke test calls. It has only a CPU."""

from contextlib import nullcontext
from itertools import product
from types import SimpleNamespace

__version__ = "2.0.0"


def constant(values, shape=None):
    array = SimpleNamespace(flat=values)
    return SimpleNamespace(flat=values, shape=shape, numpy=lambda: array, device="/device:CPU:0")


def matmul(a, b):
    (rows, inner), (_, columns) = a.shape, b.shape
    return constant(
        [
            sum(a.flat[row * inner + k] * b.flat[k * columns + column] for k in range(inner))
            for row, column in product(range(rows), range(columns))
        ]
    )


def _conv2d(image, filter, strides, padding):
    width, side = image.shape[1], filter.shape[0]
    window = list(product(range(side), repeat=2))
    return constant(
        [
            sum(image.flat[(y + i) * width + x + j] * filter.flat[i * side + j] for i, j in window)
            for y, x in product(range(width - side + 1), repeat=2)
        ]
    )


device = nullcontext
nn = SimpleNamespace(conv2d=_conv2d)
config = SimpleNamespace(set_soft_device_placement=lambda enabled: None)
