load("//tensorflow:tensorflow.bzl", "cuda_py_test")

cuda_py_test(name = "mirrored_strategy_test")
