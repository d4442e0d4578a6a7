"""Runs MatMul and Conv2D through an installed wheel on one device: smoke.py CPU|GPU."""

import sys
from importlib import import_module
from typing import Any


def check(name: str, result: Any, wanted: list[float], device: str) -> bool:
    found = [float(value) for value in result.numpy().flat]
    right = len(found) == len(wanted) and all(
        abs(x - wanted[i]) < 1e-3 for i, x in enumerate(found)
    )
    if right and device in result.device:
        print(f"check {name}: ok on {result.device}")
        return True
    print(f"check {name}: wrong result: {found} on {result.device}, not {wanted} on {device}")
    return False


def main(device: str) -> int:
    tf = import_module("tensorflow")
    print("TensorFlow", tf.__version__)
    tf.config.set_soft_device_placement(False)

    def tensor(first: int, last: int, *shape: int) -> Any:
        return tf.constant([float(value) for value in range(first, last + 1)], shape=shape)

    with tf.device(device):
        product = tf.matmul(tensor(1, 6, 2, 3), tensor(7, 12, 3, 2))
        right = check("MatMul", product, [58, 64, 139, 154], device)
        filtered = tf.nn.conv2d(tensor(1, 9, 1, 3, 3, 1), tensor(1, 4, 2, 2, 1, 1), 1, "VALID")
        right &= check("Conv2D", filtered, [37, 47, 67, 77], device)
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main(f"/device:{sys.argv[1]}:0"))
