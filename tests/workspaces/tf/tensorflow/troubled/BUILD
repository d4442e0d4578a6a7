load("//tensorflow:tensorflow.bzl", "tf_cc_test", "tf_py_test")

tf_cc_test(
    name = "fails",
    cases = ["A=pass", "B=fail"],
)

tf_cc_test(
    name = "flakes",
    cases = ["A=pass", "B=flake"],
)

tf_cc_test(
    name = "traces",
    cases = ["A=trace", "B=pass"],
)

tf_cc_test(
    name = "hangs",
    timeout = "eternal",
    cases = ["A=hang"],
)

tf_cc_test(
    name = "crashes",
    cases = ["A=crash"],
)

tf_cc_test(
    name = "broken",
    srcs = ["broken.c"],
)

tf_cc_test(
    name = "sums",
    cases = ["Right=100", "Wrong=99"],
)

tf_py_test(
    name = "py_sums",
    cases = ["Right=100", "Wrong=99"],
)
