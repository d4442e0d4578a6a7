load("//tensorflow:strict.default.bzl", "py_strict_library")
load("//tensorflow:tensorflow.default.bzl", "cuda_py_strict_test", "tf_py_strict_test")

package(default_visibility = ["//tensorflow:internal"])

SLOW = ["optonly"]

py_strict_library(
    name = "matmul_base",
    srcs = ["matmul_base.py"],
)

cuda_py_strict_test(
    name = "matmul_op_test",
    size = "small",
    srcs = ["matmul_op_test.py"],
    data = glob(["testdata/*"]),
    shard_count = 20,
    tags = SLOW + ["no_mac_arm64"],  # A comment.
    deps = [":matmul_base"] + select({"//conditions:default": []}),
)

cuda_py_strict_test(
    name = "newer_op_test",
    srcs = ["newer_op_test.py"],
)

[cuda_py_strict_test(
    name = "%s_op_test" % name,
    srcs = ["%s_op_test.py" % name],
    tags = tags,
) for name, tags in [
    ("cudnn", ["cuda-only"]),
    ("hanging", []),
    ("tedious", ["manual"]),
]]

cuda_py_strict_test(
    name = "huge_op_test",
    size = "large",
    srcs = ["huge_op_test.py"],
)

tf_py_strict_test(
    name = "cpu_op_test",
    srcs = ["cpu_op_test.py"],
)

cuda_py_strict_test(
    name = "puzzling_op_test",
    srcs = ["puzzling_op_test.py"],
    tags = tags_of_another_file(),
)
