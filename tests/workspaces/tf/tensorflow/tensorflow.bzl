"""Macros with TensorFlow's names. Each of `cases` is NAME=BEHAVIOUR: see toy_test.c."""

def tf_cc_test(name, cases = ["Case=pass"], tags = ["gpu"], srcs = [], **more):
    native.cc_test(
        name = name,
        srcs = srcs,
        args = cases,
        tags = tags + ["no-sandbox"],
        linkstatic = True,
        deps = ["@org_tensorflow//tensorflow:toy_test"],
        **more
    )

def tf_py_test(name, tags = ["gpu"]):
    main = "@org_tensorflow//tensorflow:toy_test.py"
    native.py_test(name = name, srcs = [main], main = main, tags = tags)

def tf_cuda_cc_test(name):
    tf_cc_test(name, tags = [])
    tf_cc_test(name + "_gpu")

def cuda_py_test(name):
    tf_py_test(name, tags = [])
    tf_py_test(name + "_2gpu", tags = ["manual", "multi_gpu"])
    name += "_gpu"
    tf_py_test(name)
