"""Bazel's command lines for one checkout, release and set of targets."""

import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rocmports.api import (
    HOUR,
    OUT,
    Arg,
    BadInput,
    Command,
    Infra,
    Job,
    Runtime,
    Step,
    Unsupported,
    command_build,
    join,
    versions,
    write_text,
)

from . import cards, events
from .checkout import Checkout
from .data import DATA, Runnable, for_cpu, source_row, without_version_check
from .downloads import Downloads
from .flags import BAZEL_ARG, DISK_CACHE, INSIST, REMOTE_CACHE, WHEEL

OUR_CONFIG = "rocm_ports"
_REPLACING = {
    "--test_tag_filters": "--tags",
    "--local_test_jobs": "--tests-per-gpu",
    "--build_event_json_file": f"the run folder's {events.FILE}",
}
LIB_PACKAGE = "//tensorflow/tools/lib_package"
_PIP_PACKAGE = "tensorflow/tools/pip_package"
_PARTS = ("cheaders", "eager_cheaders", "clib", "clicenses")


@dataclass(frozen=True)
class Bazel:
    """Every command gets the same build flags, so that all suites share one build."""

    job: Job
    checkout: Checkout

    @staticmethod
    def of(job: Job) -> "Bazel":
        checkout = Checkout(job.tree, job.ref, source_row(job.release))
        if job.settings[WHEEL]:
            if not (job.settings.source or job.settings.ref):
                raise Unsupported(
                    "this suite needs a source build, not a wheel; pass --source or --ref"
                )
            raise BadInput(
                "--wheel builds nothing, so it conflicts with --source and --ref. Leave one out."
            )
        if not (checkout.has("tensorflow") or checkout.is_xla):
            raise BadInput(
                f"{job.unpatched_tree} is not a checkout of TensorFlow or XLA: it has neither "
                "tensorflow/ nor xla/ with build_tools/. Check --source, or select the port that "
                "this source belongs to."
            )
        if checkout.is_xla and job.suite != "xla":
            raise Unsupported(
                "this suite needs TensorFlow; an XLA checkout can run only the suite xla"
            )
        if old := DATA["without_bazel"].get(job.release.row):
            raise Unsupported(f"this release's Bazel, {old}, is too old; build on another release")
        for arg in job.settings[BAZEL_ARG]:
            if instead := _REPLACING.get(arg.partition("=")[0]):
                raise BadInput(f"--bazel-arg {arg} would replace the suite's own. Use {instead}.")
        if not for_cpu(job) and not job.settings[INSIST]:
            _check_pair(job, checkout.version)
            cards.require(job.gfx, checkout.card_headers, "this checkout", job.settings.gpu_policy)
        return Bazel(job, checkout)

    @property
    def cpu(self) -> bool:
        return for_cpu(self.job)

    @property
    def clang(self) -> str:
        """The host compiler that the image brings for the build, if it brings one."""
        return (self.job.image and self.job.release.choose(DATA["clang"])) or ""

    @property
    def folder(self) -> Path:
        """The folder of Bazel's files. The CPU's build has its own."""
        return self.job.workspace / "cpu" if self.cpu else self.job.workspace

    @property
    def output_base(self) -> Path:
        return self.folder / "bazel"

    @property
    def downloads(self) -> Downloads:
        return Downloads(self.job, self.folder)

    @cached_property
    def repository_env(self) -> dict[str, str]:
        """What the checkout's repository rules read. A config cannot override these."""
        env = {"TF_NEED_ROCM": "0" if self.cpu else "1"}
        if not self.cpu:
            env["TF_ROCM_AMDGPU_TARGETS"] = ",".join(self.job.targets)
            env["WHEEL_NAME"] = "tensorflow_rocm"
        if pythons := self.checkout.pythons:
            python = DATA["python"] if DATA["python"] in pythons else pythons[-1]
            python = dict(self.job.settings.env).get("HERMETIC_PYTHON_VERSION", python)
            env |= {"HERMETIC_PYTHON_VERSION": python, "TF_PYTHON_VERSION": python}
        return env

    @property
    def _env(self) -> dict[str, Arg]:
        env: dict[str, Arg] = {**self.repository_env, **self.downloads.env}
        env["BAZELISK_HOME"] = self.job.settings.cache / "compilers" / "bazelisk"
        if not self.cpu:
            env["ROCM_PATH"] = self.job.rocm.path
        if not self.cpu and self.job.image:  # On the host, every command has the variable.
            folders = self.job.release.choose(DATA["library_folders"]) or ()
            if path := ":".join(f"{self.job.rocm.path}/{folder}" for folder in folders):
                env["LD_LIBRARY_PATH"] = path
        if self.clang:
            # ROCm's toolchain reads the one variable, and Bazel's own toolchain the other.
            env["CC" if self.cpu else "CLANG_COMPILER_PATH"] = self.clang
        return self.job.defaults(env)

    @cached_property
    def _prepared(self) -> tuple[Path, list[Step]]:
        """The tree that Bazel builds, and the steps that must come first."""
        job, source = self.job, self.job.source()
        tree, steps = source.path, list[Step]([source.step])
        if not self.cpu:
            rc_file = self.folder / "rocm.bazelrc"
            look = partial(_look, job.rocm.path, self.checkout.rocm_headers, rc_file)
            steps.append(job.call("check headers", look, needs=[source.step]))
        if self.checkout.classic:
            env = {**self._env, **job.defaults(DATA["configure"])}
            built = command_build(job, [["python3", "configure.py"]], needs=steps, env=env)
            configure = replace(built.step, name=f"{job.label}/configure", heavy=False)
            tree, steps = built.folder, [self._for_its_device(configure)]
        # Bazel does not notice a new compiler, so a new image empties its output base.
        base = self.output_base
        emptied = job.call(
            "empty the output base", lambda runtime: base.mkdir(parents=True), outputs=[base]
        )
        emptied = replace(emptied, amended=(base,), workspace=self.folder)
        return tree, [*steps, self._for_its_device(emptied), *self.downloads.steps()]

    def _for_its_device(self, step: Runnable) -> Runnable:
        """A step for the CPU says so in its name, and needs no ROCm."""
        if not self.cpu:
            return step
        name = step.name if step.name.endswith("-cpu") else f"{step.name} for the CPU"
        return without_version_check(self.job, replace(step, name=name))

    def argv(self, verb: str, flags: Iterable[Arg], patterns: Sequence[str]) -> list[Arg]:
        job, settings = self.job, self.job.settings
        program = "bazelisk" if job.image is None and shutil.which("bazelisk") else "bazel"
        argv: list[Arg] = [
            # A server would outlive the host's run, and be out of reach of the next container.
            *(program, "--batch", "--nohome_rc"),
            ("--output_user_root=", settings.cache / "compilers" / "bazel"),
            ("--output_base=", self.output_base),
            *self.downloads.startup_flags,
        ]
        configs = ["opt"] if self.checkout.classic else []
        if not self.cpu:
            rocm = self.checkout.rocm
            if rocm.rc_file:
                argv.append(f"--bazelrc={rocm.rc_file}")
            argv.append(("--bazelrc=", self.folder / "rocm.bazelrc"))
            configs += [rocm.name, OUR_CONFIG]
        argv += [verb, *(f"--config={name}" for name in configs), *self.downloads.flags]
        if not (self.cpu or self.checkout.is_xla):
            argv += DATA["rocm_build_flags"]
        elif self.cpu and self.clang:
            argv += DATA["cpu_clang_flags"]
        argv += [f"--repo_env={name}={value}" for name, value in self.repository_env.items()]
        if job.release.distribution:
            repositories = DATA["distribution_repositories"].items()
            argv.append("--noenable_bzlmod")
            argv += [f"--override_repository={name}={path}" for name, path in repositories]
        if disk := settings[DISK_CACHE]:
            argv.append(("--disk_cache=", disk))
        if remote := settings[REMOTE_CACHE]:
            argv += [f"--remote_cache={remote}", "--nobuild_event_json_file_path_conversion"]
        argv += [f"--jobs={job.jobs(gib_each=2)}", "--keep_going", "--verbose_failures", *flags]
        argv += settings[BAZEL_ARG]
        if verb == "test":
            argv.append("--nocache_test_results")
        return [*argv, join("--build_event_json_file=", OUT / events.FILE), "--", *patterns]

    def run(
        self, name: str, *argv: Arg, needs: Iterable[Step] = (), disk_gib: int = 0, **more: Any
    ) -> Command:
        """Return a step that runs Bazel, in an exact copy of the source."""
        tree, prepared = self._prepared
        command = self.job.command(
            name,
            *argv,
            needs=[*prepared, *needs],
            env=self._env,
            cwd=tree,
            workspace=self.folder,
            writable=filter(None, [self.output_base, self.job.settings[DISK_CACHE]]),
            failure_statuses=(1, 3),  # A target did not build, or a test failed.
            heavy=True,
            timeout=24 * HOUR,
            **more,
        )
        return self._for_its_device(replace(command, disk_gib=disk_gib))

    def quick_checks(self, name: str, flags: Sequence[Arg], patterns: Sequence[str]) -> list[Step]:
        """Return what must pass before `patterns` are built: their analysis, and one GPU file.

        The analysis also downloads every repository that they depend on.
        """
        argv = self.argv("build", [*flags, "--nobuild"], patterns)
        analysis = self.run(f"analyse {name}", *argv, pure=True, read=events.analysed)
        steps: list[Step] = [replace(analysis, early=True, fetches=True)]
        library, file = DATA["first_gpu_file"]["library"], DATA["first_gpu_file"]["file"]
        if not self.cpu and self.checkout.declares(library) and self.checkout.has(file):
            argv = self.argv("build", (), [f"{library}_gpu"])
            steps.append(self.run("compile one GPU file", *argv, pure=True, read=events.compiled))
        return steps

    def build(self, name: str, rules: Sequence[str]) -> Command:
        """Build `rules`. Their files are in the folder that is the step's output."""
        folder = self.folder / "built" / name
        argv, read = self.argv("build", (), rules), partial(events.collect, folder)
        needs = self.quick_checks(name, (), rules)
        gib = DATA["disk_gib"]
        return self.run(
            f"build {name}", *argv, needs=needs, outputs=(folder,), read=read, disk_gib=gib
        )

    def wheel(self) -> Step:
        """Return the step whose output is a folder that holds the wheel."""
        if self.checkout.declares(f"//{_PIP_PACKAGE}:wheel"):
            return self.build("wheel", [f"//{_PIP_PACKAGE}:wheel"])
        script_rule = f"//{_PIP_PACKAGE}:build_pip_package"
        if not self.checkout.declares(script_rule):
            raise Unsupported(f"{_PIP_PACKAGE} has neither :wheel nor :build_pip_package")
        script = self.checkout.text(f"{_PIP_PACKAGE}/build_pip_package.sh")
        flags = ["--rocm"] if "--rocm" in script and not self.cpu else []
        if "--project_name" in script and not self.cpu:
            flags += ["--project_name", "tensorflow_rocm"]
        folder = self.folder / "built" / "wheel"
        # With no outputs, the script goes on in this step's copy of the source, with Bazel's links.
        argv = self.argv("build", (), [script_rule])
        needs = self.quick_checks("pip package", (), [script_rule])
        gib = DATA["disk_gib"]
        built = self.run(
            "build pip package", *argv, needs=needs, read=events.compiled, disk_gib=gib
        )
        program = f"bazel-bin/{_PIP_PACKAGE}/build_pip_package"
        return self.run("make wheel", program, folder, *flags, needs=[built], outputs=(folder,))

    def library_archives(self) -> Step:
        """Return the step whose output is a folder of tarballs, which together are the library."""
        rules = [f"{LIB_PACKAGE}:libtensorflow"]
        if not self.checkout.declares(rules[0], unless_cloned=False):
            rules = [f"{LIB_PACKAGE}:{part}" for part in _PARTS]
            if lacking := [rule for rule in rules if not self.checkout.declares(rule)]:
                raise Unsupported(f"the checkout has neither :libtensorflow nor {lacking[0]}")
        return self.build("libtensorflow", rules)


def _check_pair(job: Job, version: str) -> None:
    row = source_row(job.release)
    oldest = row.get(job.gfx) or row.get("oldest")
    if version and oldest and not versions.at_least(version, oldest):
        raise Unsupported(
            f"TensorFlow {version} is too old for ROCm {job.release.series} on {job.gfx}; "
            f"use {oldest} or later, or pass --insist"
        )


def _look(prefix: Arg, headers: tuple[str, ...], rc_file: Path, runtime: Runtime) -> None:
    """Check for headers, and name ROCm's real folder: Bazel disowns includes behind a link."""
    inside, root = runtime.inside(prefix), runtime.root()
    real = root.real(inside)
    runtime.say(f"ROCM_PATH={real}")
    if missing := [name for name in headers if not root.open(real / "include" / name).exists()]:
        raise Infra(
            f"this checkout needs {', '.join(missing)}, which {real}/include lacks. "
            "Install the development packages, or use a release or --image that has them."
        )
    flag = shlex.quote(f"--repo_env=ROCM_PATH={real}")
    write_text(rc_file, f"build:{OUR_CONFIG} {flag}\n")
