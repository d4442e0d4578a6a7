load("@local_config_rocm//:build_defs.bzl", "HIPCC")
load("//tensorflow:tensorflow.bzl", "tf_cuda_cc_test")

genrule(
    name = "compile",
    srcs = ["conv_2d_gpu.hip"],
    outs = ["conv_2d_gpu.pic.o"],
    cmd = HIPCC + " -fPIC -c $< -o $@",
)

cc_library(
    name = "conv_2d_gpu",
    srcs = ["conv_2d_gpu.pic.o"],
    linkopts = ["-lamdhip64"],
    visibility = ["//visibility:public"],
    alwayslink = True,
)

tf_cuda_cc_test(
    name = "conv_ops_test",
)
