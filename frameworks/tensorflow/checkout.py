"""What a checkout of TensorFlow or XLA says of itself. Without one, its ref's facts stand in."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rocmports.api import Unsupported, read_text, versions

from . import cards
from .data import DATA

USER_TOOLS = "tensorflow/tools/tf_sig_build_dockerfiles/devel.usertools/rocm.bazelrc"
_OTHER_RC_FILES = (USER_TOOLS, "third_party/xla/tensorflow.bazelrc")
# Google's `rocm` does not choose clang, and `rocm_clang_local` falls back on gcc under Bazel 7.
_CONFIGS = (
    *("rocm_clang_official", "rocm"),
    *("rocm_clang_hermetic", "rocm_ci_hermetic", "rocm_clang_local"),
)
# How gpu_py_test names the target for each device: at first, and since it also makes a suite.
_DEVICE_ENDING = re.compile(r'test_name \+= "_gpu"|test_name \+ "_" \+ config')
_GPU_FOLDERS = ("", "third_party/tsl/", "third_party/xla/", "third_party/xla/third_party/tsl/")
_XLA_FOLDERS = ("third_party/xla/xla", "xla", "tensorflow/compiler/xla", "tensorflow")
_ROCM_FILES = ("rocm_configure.bzl", "find_rocm_config.py", "rocm/BUILD.tpl")
_VERSIONS = {
    "tensorflow/tf_version.bzl": r'^TF_VERSION = "(\d+)\.(\d+)',
    "tensorflow/tensorflow.bzl": r'^VERSION = "(\d+)\.(\d+)',
    "tensorflow/core/public/version.h": r"TF_MAJOR_VERSION (\d+)\s+#define TF_MINOR_VERSION (\d+)",
}
Configs = dict[str, list[str]]


@dataclass(frozen=True)
class RocmConfig:
    name: str
    rc_file: str = ""
    """The file that defines it, if Bazel does not read that one unasked."""
    complete: bool = True
    """It sets TF_NEED_ROCM=1 itself. The earliest leave that to configure.py."""


@dataclass(frozen=True)
class Checkout:
    tree: Path | None
    ref: str = ""
    defaults: Mapping[str, str] = field(default_factory=dict)

    def text(self, name: str) -> str:
        path = self.tree and self.tree / name
        return read_text(path) if path and path.is_file() else ""

    def has(self, name: str) -> bool:
        return (self.tree / name).exists() if self.tree else name != "tensorflow/contrib"

    @property
    def is_xla(self) -> bool:
        """Whether it is XLA's own tree, such as openxla/xla or ROCm/xla."""
        return self.has("xla") and self.has("build_tools") and not self.has("tensorflow")

    def has_folder_of(self, pattern: str) -> bool:
        """Return whether a pattern's folder exists. Bazel refuses to exclude one that does not."""
        repository, _, path = pattern.partition(":")[0].removesuffix("/...").partition("//")
        is_vendored = repository == "@xla" and not self.is_xla
        return self.has(f"third_party/xla/{path}" if is_vendored else path)

    def macro(self, label: str) -> str:
        """Return the rule or macro that declares `label` in its BUILD file, if one does."""
        package, _, name = label.removeprefix("//").partition(":")
        text = self.text(f"{package}/BUILD.bazel") or self.text(f"{package}/BUILD")
        text = re.sub(r"(?m)^\s*#.*", "", text)
        match = re.search(rf"""(\w+)\(\s*name\s*=\s*["']{re.escape(name)}["']""", text)
        return match[1] if match else ""

    def declares(self, label: str, *, unless_cloned: bool = True) -> bool:
        return bool(self.macro(label)) if self.tree else unless_cloned

    def gpu_test(self, label: str) -> str:
        """Return the target that runs a test on the GPU. Its macro makes one for each device."""
        macro = self.macro(label)
        twins = "py_" not in macro or _DEVICE_ENDING.search(self.text("tensorflow/tensorflow.bzl"))
        return (
            f"{label}_gpu" if not self.tree or (re.search("cuda|gpu", macro) and twins) else label
        )

    @cached_property
    def version(self) -> str:
        """Major and minor; empty if it is not stated."""
        found = [re.search(pattern, self.text(name), re.M) for name, pattern in _VERSIONS.items()]
        found += [] if self.tree else [re.match(r"[rv](\d+)\.(\d+)", self.ref)]
        return next((".".join(match.groups()) for match in found if match), "")

    @property
    def bazel(self) -> str:
        return next(iter(self.text(".bazelversion").split()), "")

    def configs(self, *names: str) -> Configs:
        """Return the words of each config in these rc files and in those that they import.

        Words that belong to no config are under the empty name.
        """
        found: Configs = {}
        todo = list(names)
        for name in todo:
            for command, *words in rc_lines(
                re.sub(r"--config[ \t]+", "--config=", self.text(name))
            ):
                if command in ("import", "try-import") and words:
                    imported = words[0].removeprefix("%workspace%/")
                    todo += [imported] if imported not in todo else []
                elif re.match("(always|build|common|test)(:|$)", command):
                    found.setdefault(command.partition(":")[2], []).extend(words)
        return found

    @cached_property
    def rocm(self) -> RocmConfig:
        """The config that really enables ROCm. In the newest trees, `rocm` does not."""
        if not self.tree:
            return RocmConfig(self.defaults.get("config", "rocm"))
        for rc_file in ("", *_OTHER_RC_FILES):
            configs = self.configs(".bazelrc", rc_file)
            for name in (*_CONFIGS, *(name for name in configs if name.startswith("rocm"))):
                need = re.findall(r"TF_NEED_ROCM=(\w*)", " ".join(expanded(configs, name)))
                if need[-1:] == ["1"]:
                    return RocmConfig(name, rc_file)
        if "using_rocm=true" in " ".join(
            expanded(self.configs(".bazelrc", "tools/bazel.rc"), "rocm")
        ):
            return RocmConfig("rocm", complete=False)
        raise Unsupported(
            "no config in the checkout's .bazelrc sets TF_NEED_ROCM=1; use a ROCm ref"
        )

    @cached_property
    def pythons(self) -> list[str]:
        """The versions of Python that the build can fetch for itself, oldest first."""
        if not self.tree:
            return [DATA["python"]]
        locks = (re.fullmatch(r"\D+3_(\d+)", p.stem) for p in self.tree.glob("requirements_lock_*"))
        return [f"3.{minor}" for minor in sorted(int(match[1]) for match in locks if match)]

    @cached_property
    def pywrap(self) -> bool:
        """Whether the rc files turn on the pywrap rules, which remove the C library's target."""
        if not self.tree:
            return not self.version or versions.at_least(self.version, DATA["first_with_pywrap"])
        default = " ".join(expanded(self.configs(".bazelrc"), ""))
        # Upstream long took any text for true, even False. The wheel has the library either way.
        return any(re.findall(r"USE_PYWRAP_RULES=(\S*)", default)[-1:])

    @property
    def classic(self) -> bool:
        """Whether configure.py must run first: to find Python, or to enable ROCm."""
        with suppress(Unsupported):
            if not self.rocm.complete:
                return True
        return self.has("configure.py") and not self.pythons

    @property
    def xla(self) -> str:
        """The name of XLA's repository; empty where XLA is part of tensorflow/compiler."""
        if not self.tree:
            return self.defaults.get("xla", "@xla")
        if not self.has("third_party/xla/xla"):
            return ""
        names = ("WORKSPACE", *(f"tensorflow/workspace{n}.bzl" for n in range(4)))
        local = re.search(r'name\s*=\s*"local_xla"', "".join(map(self.text, names)))
        return "@local_xla" if local else "@xla"

    @property
    def card_headers(self) -> Iterator[str]:
        """The texts of the headers that may list the accepted cards."""
        return (self.text(f"{top}/{name}") for top in _XLA_FOLDERS for name in cards.HEADERS)

    @property
    def rocm_headers(self) -> tuple[str, ...]:
        """A header of each ROCm library that the build is going to look for."""
        names = (f"{top}third_party/gpus/{name}" for top in _GPU_FOLDERS for name in _ROCM_FILES)
        text = "".join(map(self.text, names)).lower()
        wanted = DATA["rocm_headers"].items()
        return tuple(str(header) for word, header in wanted if word in text or not self.tree)


def rc_lines(text: str) -> Iterator[list[str]]:
    """Yield the words of each line of a bazelrc. Bazel itself reports a line that is malformed."""
    for line in text.replace("\\\n", "").splitlines():
        with suppress(ValueError):
            if words := shlex.split(line, comments=True):
                yield words


def expanded(configs: Configs, name: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield a config's words, with those of the configs that it names in their place."""
    for word in configs.get(name, ()) if name not in above else ():
        if word.startswith("--config="):
            yield from expanded(configs, word.removeprefix("--config="), (*above, name))
        else:
            yield word
