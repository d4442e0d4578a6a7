"""Functions that XLA compiles for the GPU, against NumPy in double precision."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

random = np.random.default_rng(0)
A, B = random.normal(size=(67, 129)), random.normal(size=(129, 45))
IMAGES, FILTERS = random.normal(size=(2, 9, 10, 3)), random.normal(size=(3, 3, 3, 8))
WINDOWS = np.lib.stride_tricks.sliding_window_view(IMAGES, (3, 3), axis=(1, 2))


def check(function, arguments, expected, dtype=np.float32, tolerance=2e-4):
    found = jax.jit(function)(*(argument.astype(dtype) for argument in arguments))
    assert found.device.platform == "gpu"
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def convolve(images, filters):
    return jax.lax.conv_general_dilated(
        images, filters, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def test_jit_of_elementwise_functions_and_reductions():
    powers = np.exp(np.sin(A))
    check(lambda a: jax.nn.softmax(jnp.sin(a)), [A], powers / powers.sum(1, keepdims=True))


def test_jit_of_a_loop():
    check(lambda a: jax.lax.fori_loop(0, 5, lambda i, x: x / 2 + i, a), [A], A / 32 + 6.125)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-4), (np.float16, 2e-2)])
def test_matmul(dtype, tolerance):
    check(jnp.matmul, [A, B], A @ B, dtype, tolerance)


def test_gradient_of_matmul():
    gradient = jax.grad(lambda a, b: jnp.tanh(a @ b).sum())
    check(gradient, [A, B], (1 - np.tanh(A @ B) ** 2) @ B.T)


def test_convolution():
    check(convolve, [IMAGES, FILTERS], np.einsum("nhwcij,ijco->nhwo", WINDOWS, FILTERS))


def test_gradient_of_convolution():
    weights = random.normal(size=(2, 7, 8, 8))
    gradient = jax.grad(lambda filters, images: (convolve(images, filters) * weights).sum())
    check(gradient, [FILTERS, IMAGES], np.einsum("nhwcij,nhwo->ijco", WINDOWS, weights))
