load("//tensorflow:tensorflow.default.bzl", "cuda_py_test")

CONVOLUTIONS = [":conv_ops_test"]

test_suite(
    name = "conv_tests",
    tests = [name + "_gpu" for name in CONVOLUTIONS],
)

cuda_py_test(
    name = "conv_ops_test",
    size = "medium",
    timeout = "long",
    srcs = ["conv_ops_test.py"],
)
