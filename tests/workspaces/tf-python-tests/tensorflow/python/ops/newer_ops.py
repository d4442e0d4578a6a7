"""Part of TensorFlow, which the wheel lacks."""
