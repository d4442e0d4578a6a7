"""Resolves requirements afresh, and downloads them as wheels, so that later steps need no index.

    download.py OUT STORE online|offline PYTORCH build REQUIREMENT... -- ARGUMENT_OF_PIP_WHEEL...
    download.py OUT STORE online|offline PYTORCH install REQUIREMENT... -- WHEELS ARGUMENT...

PYTORCH is a `recipes.pytorch.Place` as JSON, and WHEELS a folder. A REQUIREMENT may be an option.

STORE/chosen gets the wheels, and the requirements files that lead pip to them. STORE/saved keeps
those of the last online run, which stand for the index when offline. OUT/digest.txt changes
whenever what was chosen does. Like all scripts here, it runs in the project's own Python.
"""

import argparse
import hashlib
import json
import os
import shlex
import shutil
import site
import subprocess
import sys
import tempfile
import uuid
from importlib import import_module
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
_DEFAULT_BUILD_SYSTEM = {"requires": ["setuptools>=40.8.0", "wheel"]}
_DEFAULT_BACKEND = "setuptools.build_meta:__legacy__"
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host")
_INDEX_SWITCHES = ("--pre", "--prefer-binary", "--no-index")


def index_options(arguments: "list[str]") -> "tuple[list[str], list[str]]":
    """Return those of pip's arguments that say where packages come from, and the others."""
    options, others, words = [], [], iter(arguments)
    for word in words:
        if word in _INDEX_OPTIONS:
            options += [word, next(words, "")]
        elif word in _INDEX_SWITCHES or word.partition("=")[0] in _INDEX_OPTIONS:
            options.append(word)
        else:
            others.append(word)
    return options, others


def build_system(project: Path) -> "dict[str, Any]":
    file = project / "pyproject.toml"
    toml = import_module("tomllib" if sys.version_info >= (3, 11) else "pip._vendor.tomli")
    tables = toml.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    return dict(tables.get("build-system", _DEFAULT_BUILD_SYSTEM))


def kernels_for(wheel: Path, targets: "list[str]") -> "list[str]":
    """Return the requirements that bring a wheel's kernels. AMD's PyTorch has an extra for each."""
    name, version = wheel.name.split("-")[:2]
    if not name.startswith("torch"):
        return []
    extras = import_module("wheel_metadata").values(wheel, "Provides-Extra")
    return [f"{name}[device-{gfx}]=={version}" for gfx in targets if f"device-{gfx}" in extras]


def digest_of(folder: Path, pattern: str) -> str:
    digest = hashlib.sha256()
    for wheel in sorted(folder.glob(pattern)):
        digest.update(str(wheel.relative_to(folder)).encode())
        with wheel.open("rb") as file:
            while file.peek(1):
                digest.update(file.read(1 << 20))
    return digest.hexdigest()


class Download:
    def __init__(self, out: Path, store: Path, scratch: Path, offline: bool, pytorch: str) -> None:
        self.out, self.store, self.scratch, self.offline = out, store, scratch, offline
        self.chosen, self.saved = store / "chosen", store / "saved"
        self.pytorch = {**json.loads(pytorch), "saved": str(self.saved)}
        self.is_complete = True
        """Whether all that the later step installs is here."""
        shutil.rmtree(self.chosen, ignore_errors=True)
        self.chosen.mkdir()
        self.saved.mkdir(exist_ok=True)
        self.rules = self._write_rules(scratch, with_index=not offline)

    def _write_rules(self, folder: Path, with_index: bool) -> Path:
        rules = self.pytorch if with_index else {**self.pytorch, "url": ""}
        (folder / "pytorch.json").write_text(json.dumps(rules))
        return folder / "pytorch.json"

    def give_up(self, problem: str) -> None:
        (self.out / "unreachable.txt").write_text(problem, encoding="utf-8")
        sys.exit(1)

    def pip(self, verb: str, *arguments: "str | Path", python: str = sys.executable) -> None:
        where = ["--no-index", f"--find-links={self.saved}"] if self.offline else []
        watched = _HERE / "watched_pip.py", self.out, self.rules
        command = [python, "-B", *watched, verb, *where, *arguments]
        status = subprocess.call([str(word) for word in command])
        if status and self.offline:
            self.give_up(
                "what pip needs is not cached. Run `rocm-ports fetch` first, without --offline."
            )
        if status:
            sys.exit(status)

    def for_environment(self, requirements: "list[str]", own: "list[Path]") -> None:
        """Write `install.txt`, with all that an environment lacks for these, beside `own`."""
        project = import_module("the_project")
        os.environ[project.VARIABLE] = " ".join(wheel.name.partition("-")[0] for wheel in own)
        requirements = [each for word in requirements for each in project.replaced(word)]
        folder, wanted = self.chosen / "environment", [*requirements, *map(str, own)]
        sees_system = not all(place.startswith(sys.prefix) for place in site.getsitepackages())
        if wanted and sees_system:
            lacking = self._lacking(wanted)
            wanted = lacking and ["--no-deps", *index_options(requirements)[0], *lacking]
        if wanted:
            self.pip("wheel", "--wheel-dir", folder, *wanted)
        targets = self.pytorch["targets"]
        kernels = [each for wheel in folder.glob("*.whl") for each in kernels_for(wheel, targets)]
        if kernels:
            wanted = [word for word in wanted if word != "--no-deps"]
            self.pip("wheel", "--wheel-dir", folder, *wanted, *kernels)
        for copy in (folder / wheel.name for wheel in own):
            if copy.exists():
                copy.unlink()
        wheels = sorted(folder.glob("*.whl"))
        (self.chosen / "install.txt").write_text("".join(f"{path.as_uri()}\n" for path in wheels))

    def dependencies(self, own: "list[Path]", arguments: "list[str]") -> "list[str]":
        """Download what `own` depend on with pip's `arguments`, and return the files."""
        folder = self.chosen / "environment"
        arguments = index_options(arguments)[1] if self.offline else arguments
        self.pip("wheel", "--wheel-dir", folder, *own, *arguments)
        names = {wheel.name for wheel in own}
        return [str(path) for path in sorted(folder.glob("*.whl")) if path.name not in names]

    def _lacking(self, requirements: "list[str]") -> "list[str]":
        """Return what pip adds to the system's packages. Only `pip install` takes those in."""
        trial = self.scratch / "trial"
        subprocess.check_call([sys.executable, "-m", "venv", "--system-site-packages", str(trial)])
        python = str(trial / "bin/python")
        freeze = [python, "-m", "pip", "freeze", "--all", "--local"]
        before = subprocess.check_output(freeze).decode().splitlines()
        self.pip("install", "--no-compile", *requirements, python=python)
        after = subprocess.check_output(freeze).decode().splitlines()
        return [line for line in after if line not in before]

    def for_build(self, arguments: "list[str]") -> None:
        """Write `build.txt`, which gives pip's isolated builds their packages in the index's place.

        It names the indexes if pip must fetch the very thing that it builds, or may take no wheels.
        """
        index, others = index_options(arguments)
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("-C", "--config-settings", action="append", default=[])
        parser.add_argument("--no-build-isolation", action="store_true")
        options, others = parser.parse_known_args(others)
        settings: dict[str, Any] = {}
        for name, _, value in (text.partition("=") for text in options.config_settings):
            earlier = settings.get(name, [])
            earlier = earlier if isinstance(earlier, list) else [earlier]
            settings[name] = [*earlier, value] if earlier else value
        projects = [
            Path(word if Path(word).is_dir() else word.rpartition("[")[0] or word)
            for word in others
            if not word.startswith("-") or word.startswith(("--no-binary", "--requirement", "-r"))
        ]
        (self.chosen / "build").mkdir()
        if not all(project.is_dir() for project in projects):
            self.is_complete = False
            if self.offline:
                self.give_up("this pip build needs an index as it runs. Leave out --offline.")
        elif not options.no_build_isolation:
            for number, project in enumerate(projects):
                self._for_project(project, index, settings, self.store / f"backend-{number}")
        alone = self.is_complete or self.offline
        where = ["--no-index", "--find-links", "build"] if alone else index
        (self.chosen / "build.txt").write_text(" ".join(map(shlex.quote, where)))
        self._write_rules(self.chosen, with_index=not alone)

    def _backend(self, declared: "list[str]", index: "list[str]", kept: Path) -> Path:
        """Return a folder in `kept` with a build system's packages. It lasts while they do."""
        folder = self.chosen / "build"
        if declared:
            self.pip("wheel", "--wheel-dir", folder, *index, *declared)
        made_of = f"{declared}{digest_of(folder, '*.whl')}"
        packages, fresh = kept / hashlib.sha256(made_of.encode()).hexdigest(), kept / "fresh"
        if not packages.exists():
            shutil.rmtree(kept, ignore_errors=True)
            fresh.mkdir(parents=True)
            if declared:
                only_those = "--no-index", f"--find-links={folder}", "--quiet"
                self.pip("install", *only_those, "--target", fresh, *declared)
            fresh.rename(packages)
        return packages

    def _for_project(self, project: Path, index: "list[str]", settings: object, kept: Path) -> None:
        """If the project is broken, leave it to the build to say how."""
        try:
            system = build_system(project)
            declared = [str(requirement) for requirement in system["requires"]]
        except (ImportError, KeyError, TypeError, ValueError):
            self.is_complete = False
            return
        folder, file = self.chosen / "build", self.scratch / "question.json"
        packages = self._backend(declared, index, kept)
        backend, path = system.get("build-backend"), system.get("backend-path", [])
        question = {"backend": backend or _DEFAULT_BACKEND, "path": path, "settings": settings}
        file.write_text(json.dumps(question))
        programs = f"{packages}/bin:{os.environ.get('PATH', os.defpath)}"
        if subprocess.call(
            [sys.executable, "-S", "-B", str(_HERE / "ask_backend.py"), str(packages), str(file)],
            cwd=project,
            env={**os.environ, "PYTHONPATH": str(packages), "PATH": programs},
        ):
            self.is_complete = False
        elif json.loads(file.read_text()):
            self.pip("wheel", "--wheel-dir", folder, *index, *json.loads(file.read_text()))

    def finish(self) -> None:
        wheels = sorted(self.chosen.glob("*/*.whl"))
        if not self.offline:
            shutil.rmtree(self.saved)
            self.saved.mkdir()
            for name, wheel in {wheel.name: wheel for wheel in wheels}.items():
                os.link(wheel, self.saved / name)
        # A build that fetches for itself may get something new each time.
        text = digest_of(self.chosen, "*/*.whl") if self.is_complete else uuid.uuid4().hex
        (self.out / "digest.txt").write_text(text)


def main(out: str, store: str, network: str, pytorch: str, purpose: str, *words: str) -> None:
    requirements, rest = [*words[: words.index("--")]], [*words[words.index("--") + 1 :]]
    index, others = index_options(requirements)
    if network == "offline":
        index, requirements = [], others
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=store) as scratch:
        download = Download(Path(out), Path(store), Path(scratch), network == "offline", pytorch)
        if purpose != "install":
            download.for_environment(requirements, [])
            download.for_build([*index, *rest])
        else:
            wheels = sorted(Path(rest[0]).glob("*.whl"))
            if not wheels:
                sys.exit(f"There is no wheel in {rest[0]}.")
            if rest[1:]:
                requirements += download.dependencies(wheels, rest[1:])
            download.for_environment(requirements, wheels)
        download.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
