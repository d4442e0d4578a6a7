"""The options that most tasks share, and the settings that hold their values."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from rocmports.config import file, hidden_values
from rocmports.config import options as o
from rocmports.config.options import Option
from rocmports.errors import BadInput, unknown
from rocmports.rocm import targets, versions
from rocmports.system.operating import native
from rocmports.system.own_files import made_in
from rocmports.text import hide_credentials
from rocmports.yamlfile import Scalar

T = TypeVar("T")
_Item = str | int | os.PathLike[str]
Value = _Item | Sequence[_Item] | Mapping[str, _Item] | None
"""What Python gives an option: True for a switch, a list for several values, a dict for --env."""
EngineName = Literal["auto", "docker", "podman", "apptainer", "host"]
GpuPolicy = Literal["auto", "required", "off", "emulated", "virtual"]
HIDDEN = re.compile(r"\*\*\*@|=\*\*\*")
"""Matches a stored text from which a password or token was removed."""
LOCK_FILE = "rocm-ports.lock"


def _source(text: str) -> Path | str:
    if re.match(r"[a-z][a-z+]*://|[\w.-]+@[\w.-]+:", text):
        return o.address(text)
    if not o.existing(text).is_dir():
        raise BadInput(f"{text} is not a folder. Name a checkout or a git URL.")
    return o.path(text)


def _folder_or_ref(text: str) -> Path | str:
    if re.search(r"://|@.*:", text):
        raise BadInput("takes a folder or a ref, and no URL. Clone the repository, and name that.")
    if os.path.isdir(o.path(text)):  # noqa: PTH112 - Path.is_dir raises for too long a name
        return o.path(text)
    if (text.startswith((".", "~")) or Path(text).is_absolute()) and o.existing(text):
        raise BadInput(f"{text} is not a folder. Name a checkout, or a branch, tag or commit.")
    return str(o.git_ref(text))


def _mirror(text: str) -> tuple[str, str]:
    origin, mirror = o.assignment(str(text))
    return origin, o.address(mirror)


def _devices(text: str) -> range:
    first, _, last = text.partition("-")
    return range(o.count(first, 0), o.count(last or first, o.count(first, 0)) + 1)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadInput(f"{text!r} is not a shard. Write K/N with K from 1 to N, such as 2/4.")
    return int(found[1]), int(found[2])


def _variable(text: str) -> tuple[str, str]:
    name, equals, content = str(text).partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        # The text is not shown, since it may be a secret that lacks its name.
        raise BadInput("a value is not of the form NAME=VALUE. Start each with a variable's name.")
    return name, content


def _name_pattern(text: str) -> str:
    if not re.fullmatch(r"[\w*]+", text, re.A):
        raise BadInput("give only names or patterns, such as N,MY_*, and no values.")
    return str(text)


def _store(text: str) -> str:
    """Return a registry as it is, and a folder that the settings file names as an absolute path."""
    elsewhere = o.folder_of(text).resolve() != file.here()
    is_registry = re.match(r"localhost(/|$)|[^./][^/]*[.:]", text) and not o.path(text).is_dir()
    return str(o.path(text)) if elsewhere and not is_registry else text


def as_texts(keyword: str, value: object) -> list[str]:
    """Return a `Value` as it would be typed, which is how settings are checked and stored."""
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, int):
        return [str(value).lower()]
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, item in value.items() for text in as_texts(keyword, item)]
    if isinstance(value, Sequence):
        return [text for item in value for text in as_texts(keyword, item)]
    # A float is refused too: 7.10 would be read as 7.1.
    raise BadInput(f"{keyword} is {value!r}. Give it as text, such as {str(value)!r}.")


def origin(text: str) -> str:
    """Return the `file:line` or the variable that gave a text. For a flag it is empty."""
    return text.where if isinstance(text, Scalar) else ""


class Settings:
    """Values by option: `settings.gfx` for the shared ones, `settings[OPTION]` for any."""

    # What to run
    rocm = o.listed(
        "rocm",
        "ROCm releases, such as 7.2,6.4-debian. Most tasks default to 7.2. "
        "`rocm-ports rocm.list` shows the known releases.",
        versions.release_name,
        "optional",
    )
    gfx = Option[tuple[str, ...]](
        "gfx",
        "GPU targets, families or names, such as gfx1100, gfx110X or MI300X. `native` means this "
        "machine's GPUs. The default is this machine's GPU, or else the release's default target.",
        targets.parse_list,
        (),
        "repeated",
    )
    suite = o.listed("suite", "Run these suites instead of the port's default ones.", str.lower)
    select = o.listed(
        "select",
        "Run only matrix entries that match, such as 'tf/7.2/*/cc'. "
        "The fields are port/release/gfx/suite, and one that you leave off matches anything.",
        str,
    )
    skip = o.listed(
        "skip", "Leave out the matrix entries that match. The patterns are as for --select.", str
    )
    test = o.repeated("test", "Run only this test, named as in the report. Repeatable.", str)
    shard = o.value(
        "shard",
        "Split each suite's tests into N shards, and run the Kth. "
        "Join the results with `matrix.merge`.",
        _shard,
        None,
    )
    source = o.value(
        "source",
        "Build from this folder or git URL. "
        "The build works on a copy, which includes your uncommitted edits.",
        _source,
        None,
    )
    ref = o.value("ref", "Build this branch, tag or commit of the source.", o.git_ref, None)
    prebuilt = o.switch(
        "prebuilt", "Test the vendor's wheel or the distribution's packages, and build no source."
    )
    tests_from = o.value(
        "tests-from",
        "When testing a wheel, take the Python tests from this checkout or git ref.",
        _folder_or_ref,
        None,
    )
    patch = o.repeated(
        "patch", "Apply this patch to the build's copy of the source. Repeatable.", o.existing
    )
    incremental = o.flag_only(
        o.switch(
            "incremental",
            "Keep the build folder between runs, for quick rebuilds while you edit. "
            "Stale files can then change the result, so the run publishes no artifacts.",
        )
    )
    env = o.repeated(
        "env",
        "Set an environment variable for builds and tests. Repeatable. "
        "A port's or suite's own `env` wins over it.",
        _variable,
    )
    harmless_env = o.listed(
        "harmless-env",
        "Variables that are not secret, such as N,MY_*. Logs and reports show their values. "
        "Most other variables' values are masked as ***.",
        _name_pattern,
    )
    expected_failures = o.value(
        "expected-failures",
        "A YAML file of tests that are known to fail (default: rocm-ports-expected.yaml).",
        o.existing,
        None,
    )

    # Where ROCm comes from
    image = o.value("image", "Use this container image, and the ROCm that it holds.", str, None)
    rocm_path = o.value(
        "rocm-path",
        "Use the ROCm that is installed in this folder, with no container.",
        o.existing,
        None,
    )
    mirror = o.repeated(
        "mirror",
        "Use a mirror: in each URL that starts with FROM, replace FROM with TO. Repeatable.",
        _mirror,
    )
    ca_bundle = o.value(
        "ca-bundle", "Trust the certificate authorities in this PEM file.", o.existing, None
    )
    offline = o.switch(
        "offline",
        "Download nothing, and use only what is cached. `rocm-ports fetch` fills the cache.",
    )
    lock_file = o.value(
        "lock-file",
        "The file that pins each download's checksum (default: rocm-ports.lock).",
        o.path,
        None,
    )

    # The machine
    system = o.value(
        "os",
        "The system to plan for: linux or windows (default: this machine's).",
        o.choice("linux", "windows"),
        native.NAME,
    )
    engine: Option[EngineName] = o.value(
        "engine",
        "Container engine: auto (default), docker, podman, apptainer or host. "
        "`auto` tries Docker, then Podman. `host` uses no container.",
        o.choice(*get_args(EngineName)),
        "auto",
    )
    engine_arg = o.repeated(
        "engine-arg",
        "Pass an argument to `docker run` or its equivalent, as in `--engine-arg=--init`. "
        "Repeatable.",
        str,
    )
    push = o.value(
        "push", "Push the run's container images to this registry or folder.", _store, None
    )
    pull = o.value(
        "pull",
        "Pull container images from this registry or folder. "
        "Docker and Podman build any that it lacks.",
        _store,
        None,
    )
    gpu_policy: Option[GpuPolicy] = o.value(
        "gpu-policy",
        "How GPU suites run: auto (default), required, emulated, virtual or off. `auto` uses a "
        "real GPU; without one, it emulates the suites marked `emulate: true`, and the others "
        "are `not-run`. `required` makes a missing real GPU an error. `emulated` runs kernels on "
        "the CPU. `virtual` rehearses: kernels are launched, and compute nothing. `off` runs no "
        "GPU suite.",
        o.choice(*get_args(GpuPolicy)),
        "auto",
    )
    sanitize = o.switch(
        "sanitize", "On an emulated GPU, check kernels for bad reads, bad writes and races."
    )
    devices = o.listed(
        "devices",
        "Use only these GPUs, such as 0,4-7. `rocm-ports rocm.gpus` shows their numbers.",
        _devices,
    )
    gpu_wait = o.value(
        "gpu-wait",
        "How long to wait for a GPU that another run has locked (default: 1h).",
        o.duration,
        3600.0,
    )
    jobs = o.value("jobs", "How many CPU cores to use (default: all).", o.count, None)
    memory = o.value(
        "memory",
        "How much memory to use, such as 32G (default: all). "
        "Builds start only as many jobs as fit.",
        o.byte_size,
        None,
    )
    min_free = o.value(
        "min-free",
        "Do not start with less free disk than this (default: 2G). "
        "Setting it also turns off the disk estimates of long builds.",
        o.byte_size,
        2 << 30,
    )
    timeout = o.value(
        "timeout", "Replace each command's time limit with this one, such as 2h.", o.duration, None
    )
    cache_dir = o.value(
        "cache-dir",
        "The folder for cached downloads and builds (default: ~/.cache/rocm-ports).",
        o.path,
        None,
    )

    # Output
    out = o.value(
        "out",
        "Where to write runs/, dist/ and lib_package/ (default: the current folder).",
        o.path,
        None,
    )
    baseline = o.value(
        "baseline", "Compare the results with those in this earlier run folder.", o.existing, None
    )
    dry_run = o.switch("dry-run", "Print the plan, and run nothing.")
    json = o.switch("json", "Print one JSON document; progress goes to standard error.")

    def __init__(
        self,
        texts: Mapping[str, Sequence[str]] | None = None,
        sections: Mapping[str, Any] | None = None,
        names: Iterable[str] = (),
    ) -> None:
        self.texts = dict(texts or {})
        """What was typed, by option name."""
        self.sections = dict(sections or {})
        """The parts of the settings file that are not options, such as its release rows."""
        self.names = frozenset(names)
        """The names of the options that the task takes beside the shared ones."""
        self._values: dict[Option[Any], Any] = {}

    def __getitem__(self, option: Option[T]) -> T:
        if option not in self._values:
            texts = self.texts.get(option.name)
            try:
                parsed: Any = option.default if texts is None else option.parse(texts)
                self._values[option] = self._restored(parsed) if option.name == "env" else parsed
            except BadInput as error:
                where = origin(texts[0]) if texts else ""
                label = f"{where}: {option.name}" if where else f"--{option.name}"
                raise BadInput(f"{label}: {error}") from None
        value: T = self._values[option]
        return value

    def _restored(self, env: Sequence[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
        """Return --env with the values that a record or a repeat command has left out."""
        last = dict(env)  # So that a value can be given again at the end of such a command.
        return tuple(
            (name, hidden_values.restored(name, last[name], self.cache)) for name, _ in env
        )

    def __contains__(self, option: Option[Any]) -> bool:
        return option.name in self.texts

    @property
    def flags(self) -> dict[str, Sequence[str]]:
        """The texts that came from the command line, and not from a variable or a file."""
        return {name: texts for name, texts in self.texts.items() if texts and not origin(texts[0])}

    def but(self, **changes: Value) -> "Settings":
        """Return a copy with other values, as in `but(prebuilt=True, jobs=4)`. None unsets one."""
        known = {*self.names, *self.texts, *(option.name for option in SHARED)}
        texts = dict(self.texts)
        for key, value in changes.items():
            name = key.replace("_", "-")
            if name not in known:
                raise unknown("setting", name, known)
            texts.pop(name, None)
            if value is not None:
                texts[name] = as_texts(key, value)
        return Settings(texts, self.sections, self.names)

    def stored(self, options: Iterable[Option[Any]]) -> dict[str, list[str]]:
        """Return the texts of `options` for a record, with absolute paths and no secrets."""
        stored = {}
        for option in options:
            if texts := self.texts.get(option.name):
                parsed = self[option]
                values = parsed if isinstance(parsed, tuple) else (parsed,)
                paths = [value for value in values if isinstance(value, Path)]
                if option.name == "env":
                    cache = None if self.dry_run else self.cache
                    texts = [*hidden_values.stored(self.env, self.harmless_env, cache)]
                elif option.name in ("push", "pull"):
                    texts = [parsed]
                elif option.name.endswith("-arg"):
                    texts = [*hidden_values.stored_arguments(texts, self.harmless_env)]
                stored[option.name] = [hide_credentials(str(text)) for text in paths or texts]
        return stored

    @property
    def cache(self) -> Path:
        return self.cache_dir or o.path(native.cache_home()) / "rocm-ports"

    @property
    def output(self) -> Path:
        return self.out or file.here()

    @cached_property
    def lock(self) -> Path:
        return self.lock_file or (file.find(LOCK_FILE) or file.home() / LOCK_FILE).resolve()

    @property
    def written(self) -> list[Path]:
        """The paths that runs have written. Inside a checkout, they do not count as source."""
        folders = (self.output / name for name in ("runs", "dist", "lib_package"))
        return [self.cache, self.lock, *(path for top in folders for path in made_in(top))]

    @property
    def cores(self) -> int:
        import psutil  # Listing tasks should not wait for it.

        return self.jobs or len(psutil.Process().cpu_affinity())


SHARED: tuple[Option[Any], ...] = tuple(
    option for option in vars(Settings).values() if isinstance(option, Option)
)


ONE_ARCHIVE = o.switch(
    "one-archive", "Make one archive for all of --gfx, instead of one for each target or family."
)
"""Only the tasks that make bundles take this flag. The planner reads it."""
REFRESH = o.flag_only(
    o.switch("refresh", "Rebuild the image with today's packages, even if it is cached.")
)
"""Only `PORT.image` takes this flag. The engines read it."""
