load("@local_config_rocm//:build_defs.bzl", "USE_PYWRAP_RULES")
load("//tensorflow:tensorflow.bzl", "tf_kernel_library")

package(default_visibility = ["//visibility:public"])

exports_files(["toy_test.py"])

config_setting(
    name = "using_rocm",
    define_values = {"using_rocm": "true"},
)

tf_kernel_library(
    name = "toy_kernel",
    gpu_srcs = ["toy_kernel.hip"],
)

cc_library(
    name = "toy_test",
    srcs = ["toy_test.c"],
    local_defines = select({
        ":using_rocm": ["ROCM=1"],
        "//conditions:default": ["ROCM=0"],
    }),
    deps = select({
        ":using_rocm": [":toy_kernel_gpu"],
        "//conditions:default": [],
    }),
)

cc_binary(
    name = "toy",
    deps = [":toy_test"],
)

KERNELS = select({
    ":using_rocm": ["//tensorflow/core/kernels:conv_2d_gpu"],
    "//conditions:default": [],
})

cc_binary(
    name = "libtensorflow.so.2.0.0",
    srcs = ["c/c_api.c", "c/tf_status.c"],
    linkopts = ["-Wl,-soname,libtensorflow.so.2"],
    linkshared = True,
    deps = KERNELS,
)

None if USE_PYWRAP_RULES else alias(
    name = "tensorflow",
    actual = ":libtensorflow.so.2.0.0",
)

cc_binary(
    name = "libtensorflow_framework.so.2",
    srcs = ["c/tf_status.c"],
    linkopts = ["-Wl,-soname,libtensorflow_framework.so.2"],
    linkshared = True,
)

cc_binary(
    name = "libtensorflow_cc.so.2",
    srcs = ["c/c_api.c", ":libtensorflow_framework.so.2"],
    linkopts = ["-Wl,-soname,libtensorflow_cc.so.2,-rpath,$$ORIGIN"],
    linkshared = True,
    deps = KERNELS,
)

exports_files(["c/c_api.h"])
