load(":parts.bzl", "pkg_tar")

pkg_tar(name = "headers", src = "//tensorflow:c/c_api.h", folder = "include/tensorflow/c")

pkg_tar(name = "library", src = "//tensorflow:libtensorflow.so.2.0.0", folder = "lib")

genrule(
    name = "libtensorflow",
    srcs = [":headers", ":library"],
    outs = ["libtensorflow.tar.gz"],
    cmd = "mkdir all && for part in $(SRCS); do tar -xf $$part -C all; done && tar -czf $@ -C all .",
)

genrule(
    name = "libtensorflow_jni",
    srcs = ["//:LICENSE"],
    outs = ["libtensorflow_jni.tar.gz"],
    cmd = "tar -czhf $@ $<",
)

genrule(
    name = "libtensorflow_proto",
    srcs = ["//:LICENSE"],
    outs = ["libtensorflow_proto.zip"],
    cmd = "zip $@ $<",
)
