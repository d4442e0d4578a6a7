"""This must fail, though the checkout has the module."""

from tensorflow.python.ops import newer_ops

print(newer_ops)
