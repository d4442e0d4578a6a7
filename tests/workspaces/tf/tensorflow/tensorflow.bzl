"""Macros with TensorFlow's names. Each of `cases` is NAME=BEHAVIOUR: see toy_test.c."""

load("@local_config_rocm//:build_defs.bzl", "HIPCC")

GPU_TAGS = ["gpu", "requires-gpu-nvidia"]

def tf_cc_test(name, cases = ["Case=pass"], tags = GPU_TAGS, srcs = [], **more):
    native.cc_test(
        name = name,
        srcs = srcs,
        args = cases,
        tags = tags + ["no-sandbox"],
        linkstatic = True,
        deps = ["@org_tensorflow//tensorflow:toy_test"],
        **more
    )

def tf_py_test(name, cases = [], tags = GPU_TAGS):
    main = "@org_tensorflow//tensorflow:toy_test.py"
    data = ["@org_tensorflow//tensorflow:toy"]
    native.py_test(name = name, srcs = [main], main = main, args = cases, data = data, tags = tags)

def tf_cuda_cc_test(name):
    tf_cc_test(name, tags = [])
    tf_cc_test(name + "_gpu")

def cuda_py_test(name):
    tags = {"cpu": [], "gpu": GPU_TAGS, "2gpu": ["manual", "multi_gpu"]}
    targets = []
    for config in tags:
        test_name = name
        test_name = test_name + "_" + config
        tf_py_test(test_name, tags = tags[config])
        targets.append(test_name)
    native.test_suite(name = name, tests = targets)

def tf_kernel_library(name, gpu_srcs):
    """Upstream's toolchain hands such files to hipcc. Here, a genrule does."""
    for source in gpu_srcs:
        native.genrule(
            name = "compile_" + name,
            srcs = [source],
            outs = [name + ".pic.o"],
            cmd = HIPCC + " -x hip -fPIC -c $< -o $@",
        )
        native.cc_library(
            name = name + "_gpu",
            srcs = [name + ".pic.o"],
            linkopts = ["-lamdhip64"],
            visibility = ["//visibility:public"],
            alwayslink = True,
        )
