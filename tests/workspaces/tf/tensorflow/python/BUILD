load("//tensorflow:tensorflow.bzl", "tf_py_test")

tf_py_test(name = "good")

tf_py_test(
    name = "tagged_no_oss",
    tags = ["gpu", "no_oss"],
)
