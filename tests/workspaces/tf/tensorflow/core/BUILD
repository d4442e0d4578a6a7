load("//tensorflow:tensorflow.bzl", "tf_cc_test")

tf_cc_test(
    name = "good",
    srcs = ["good.c"],
    cases = ["A=pass", "B=skip"],
)

tf_cc_test(
    name = "sharded",
    cases = ["A=pass", "B=pass", "C=pass"],
    shard_count = 2,
)

tf_cc_test(
    name = "large",
    size = "large",
)

[
    tf_cc_test(
        name = "tagged_" + tag,
        tags = ["gpu", tag],
    )
    for tag in [
        "benchmark-test", "cuda-only", "manual", "no_cuda11", "no_gpu", "no_gpu_presubmit",
        "no_oss", "no_rocm", "oss_excluded", "oss_serial", "rocm-only", "rocm_multi_gpu", "v1only",
    ]
]
