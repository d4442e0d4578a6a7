load("@local_config_rocm//:build_defs.bzl", "HIPCC")

genrule(
    name = "kernels",
    srcs = ["toy_kernel.hip"],
    outs = ["toy_kernel.pic.o"],
    cmd = HIPCC + " -x hip -fPIC -c $< -o $@",
)

cc_library(
    name = "toy",
    srcs = ["toy_kernel.pic.o", "toy_test.c"],
    linkopts = ["-lamdhip64"],
    linkstatic = True,
    local_defines = ["ROCM=1"],
)

[
    cc_test(name = name, args = cases, tags = ["gpu", tag], deps = [":toy"])
    for name, tag, cases in [
        ("sum_test_amdgpu_any", "notsan", ["Right=100", "Wrong=99", "Numa=crash"]),
        ("iota_test_amdgpu_any", "requires-gpu-amd", ["Case=fail"]),
        ("sum_test_intelgpu_any", "requires-gpu-intel", ["Case=fail"]),
        ("collective_test_amdgpu_any", "multi_gpu", ["Case=fail"]),
    ]
]
