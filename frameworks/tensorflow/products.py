"""Which Bazel rules give the wheel and the C library, in each era of the source."""

from rocmports.api import Step, Unsupported

from . import events
from .bazel import Bazel

LIB_PACKAGE = "//tensorflow/tools/lib_package"
_PIP_PACKAGE = "tensorflow/tools/pip_package"
_PARTS = ("cheaders", "eager_cheaders", "clib", "clicenses")


def wheel(bazel: Bazel) -> Step:
    """Return the step whose output is a folder that holds the wheel."""
    if bazel.checkout.declares(f"//{_PIP_PACKAGE}:wheel"):
        return bazel.build("wheel", [f"//{_PIP_PACKAGE}:wheel"])
    script_rule = f"//{_PIP_PACKAGE}:build_pip_package"
    if not bazel.checkout.declares(script_rule):
        raise Unsupported(f"{_PIP_PACKAGE} has neither :wheel nor :build_pip_package")
    script = bazel.checkout.text(f"{_PIP_PACKAGE}/build_pip_package.sh")
    flags = ["--rocm"] if "--rocm" in script and not bazel.cpu else []
    if "--project_name" in script and not bazel.cpu:
        flags += ["--project_name", "tensorflow_rocm"]
    folder = bazel.folder / "built" / "wheel"
    # This has no outputs, so the script goes on in its copy of the source, with Bazel's links.
    argv = bazel.argv("build", (), [script_rule])
    needs = bazel.quick_checks("pip package", (), [script_rule])
    built = bazel.run("build pip package", *argv, needs=needs, read=events.compiled)
    program = f"bazel-bin/{_PIP_PACKAGE}/build_pip_package"
    return bazel.run("make wheel", program, folder, *flags, needs=[built], outputs=(folder,))


def library_archives(bazel: Bazel) -> Step:
    """Return the step whose output is a folder of tarballs, which together are the library."""
    rules = [f"{LIB_PACKAGE}:libtensorflow"]
    if not bazel.checkout.declares(rules[0], unless_cloned=False):
        rules = [f"{LIB_PACKAGE}:{part}" for part in _PARTS]
        if lacking := [rule for rule in rules if not bazel.checkout.declares(rule)]:
            raise Unsupported(f"the checkout has neither :libtensorflow nor {lacking[0]}")
    return bazel.build("libtensorflow", rules)
