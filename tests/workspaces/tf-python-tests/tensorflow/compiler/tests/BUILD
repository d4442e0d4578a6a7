load("//tensorflow/compiler/tests:build_combined_defs.bzl", "tf_xla_combined_py_test")
load("//tensorflow/compiler/tests:build_defs.bzl", "generate_backend_suites", "tf_xla_py_strict_test")
load("//tensorflow/python/tpu:tpu.bzl", "tpu_py_strict_test")

generate_backend_suites()

tf_xla_combined_py_test(
    name = "combined_ops_test_a",
    tests = [":squares_test_lib"],
)

tf_xla_py_strict_test(
    name = "squares_test",
    size = "small",
    srcs = ["unary_ops_test.py"],
    disabled_backends = ["cpu_ondemand"],
    env = {"POWER": "2"},
    main = "unary_ops_test.py",
    tags = ["no_pip"],
    deps = [":xla_test"],
)

tf_xla_py_strict_test(
    name = "not_on_gpus_test",
    srcs = ["not_on_gpus_test.py"],
    disabled_backends = ["gpu"],
)

tf_xla_py_strict_test(
    name = "only_on_cpus_test",
    srcs = ["only_on_cpus_test.py"],
    enabled_backends = ["cpu"],
)

tpu_py_strict_test(
    name = "tpu_test",
    srcs = ["tpu_test.py"],
)
