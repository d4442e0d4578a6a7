package(default_visibility = ["//visibility:public"])

exports_files(["toy_test.py"])

config_setting(
    name = "using_rocm",
    define_values = {"using_rocm": "true"},
)

cc_library(
    name = "toy_test",
    srcs = ["toy_test.c"],
    local_defines = select({
        ":using_rocm": ["ROCM=1"],
        "//conditions:default": ["ROCM=0"],
    }),
)

cc_binary(
    name = "libtensorflow.so.2.0.0",
    srcs = ["c/c_api.c"],
    linkopts = ["-Wl,-soname,libtensorflow.so.2"],
    linkshared = True,
    deps = select({
        ":using_rocm": ["//tensorflow/core/kernels:conv_2d_gpu"],
        "//conditions:default": [],
    }),
)

exports_files(["c/c_api.h"])
