genrule(
    name = "wheel",
    srcs = ["api.py", "build_pip_package.sh"],
    outs = ["wheel_house/tensorflow_rocm-2.0.0-py3-none-any.whl"],
    cmd = "$(location build_pip_package.sh) $$(dirname $@) --project_name tensorflow_rocm",
)
