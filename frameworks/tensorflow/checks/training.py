"""Tries what training needs of an installed wheel, against NumPy: training.py CPU|GPU.

Each check returns pairs of TensorFlow's tensor and NumPy's value.
"""

import sys
import traceback
from importlib import import_module
from typing import Any

np, tf = import_module("numpy"), import_module("tensorflow")
Pairs = list[tuple[Any, Any]]


def sample(*shape: int) -> Any:
    """Return quarters from -1 to 1, whose products are exact in the short formats of some GPUs."""
    return (np.random.default_rng(shape).integers(-4, 5, shape) / 4).astype("float32")


IMAGES, FILTERS, OUTPUTS = sample(2, 9, 10, 3), sample(3, 3, 3, 8), sample(2, 7, 8, 8)


def windows(images: Any) -> Any:
    return np.lib.stride_tricks.sliding_window_view(images, (3, 3), (1, 2))


def convolved(images: Any, filters: Any) -> Any:
    return np.einsum("nhwcij,ijco->nhwo", windows(images), filters)


def filter_gradient(of_outputs: Any) -> Any:
    return np.einsum("nhwcij,nhwo->ijco", windows(IMAGES), of_outputs)


def gradients() -> Pairs:
    inputs = [tf.constant(IMAGES), tf.constant(FILTERS)]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = tf.nn.conv2d(*inputs, 1, "VALID")
    of_images, of_filters = tape.gradient(outputs, inputs, tf.constant(OUTPUTS))
    padded = np.pad(OUTPUTS, [(0, 0), (2, 2), (2, 2), (0, 0)])
    turned = FILTERS[::-1, ::-1].transpose(0, 1, 3, 2)
    return [(of_images, convolved(padded, turned)), (of_filters, filter_gradient(OUTPUTS))]


def compiled_function() -> Pairs:
    """XLA compiles kernels of its own, and links them with ROCm's device libraries."""
    left, right = sample(33, 70), sample(70)
    function = tf.function(lambda a, b: tf.reduce_sum(tf.exp(a * b), 1), jit_compile=True)
    return [(function(left, right), np.exp(left * right).sum(1))]


def training() -> Pairs:
    """Five steps of gradient descent fit a convolution's filters, by the mean squared error."""
    filters, wanted, rate = tf.Variable(FILTERS), FILTERS.astype("float64"), 1.0

    def step() -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.nn.conv2d(IMAGES, filters, 1, "VALID") - OUTPUTS))
        filters.assign_sub(rate * tape.gradient(loss, filters))

    in_a_graph = tf.function(step, autograph=False)
    for _ in range(5):
        in_a_graph()
        errors = convolved(IMAGES, wanted) - OUTPUTS
        wanted -= rate * filter_gradient(2 * errors / errors.size)
    return [(filters.read_value(), wanted)]


CHECKS = {"Gradients": gradients, "CompiledFunction": compiled_function, "Training": training}


def judged(pairs: Pairs, device: str) -> str:
    for found, wanted in pairs:
        if device not in found.backing_device or found.shape != wanted.shape:
            return f"wrong result: {found.shape} on {found.backing_device}"
        if not np.allclose(found.numpy(), wanted, rtol=1e-3, atol=1e-3):
            return f"wrong result: off by up to {np.abs(found.numpy() - wanted).max():.3g}"
    return f"ok on {pairs[0][0].backing_device}"


def main(device: str) -> int:
    print("TensorFlow", tf.__version__)
    tf.config.set_soft_device_placement(False)
    status = 0
    for name, check in CHECKS.items():
        try:
            with tf.device(device):
                said = judged(check(), device)
        except Exception as error:
            traceback.print_exc()
            said = f"wrong {type(error).__name__}: {' '.join(str(error).split())[-400:]}"
        print(f"check {name}: {said}", flush=True)
        status |= said.startswith("wrong")
    return status


if __name__ == "__main__":
    sys.exit(main(f"/device:{sys.argv[1]}:0"))
