"""A port's definition in one cell: its build, and what its placeholders stand for there."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rocmports.plan import placeholders
from rocmports.plan.job import Job, Source
from rocmports.plan.steps import OUT, Arg, Step
from rocmports.project import shapes
from rocmports.project.definition import PortDefinition
from rocmports.recipes.builds import BUILD, SOURCE, Build, command_build, find_built
from rocmports.recipes.cmake import cmake_build
from rocmports.recipes.wheels import WheelBuild, wheel_build


@dataclass(frozen=True)
class Project:
    port: PortDefinition
    job: Job
    python: str = ""
    """The version that a pip build is for, if the port lists any."""

    @property
    def _source(self) -> Source:
        return self.job.source(self.port.patches)

    def _before_the_build(self, text: str, **values: Arg) -> Arg:
        known = {**placeholders.of_job(self.job), "source": self._source.path, "out": OUT}
        return shapes.expand(text, known | values)

    def word(self, text: str) -> Arg:
        """Return a word of a step that comes after the build."""
        if not (built := self.build):
            return self._before_the_build(text)
        return self._before_the_build(text, source=built.source, build=built.folder)

    def words(self, texts: Iterable[str]) -> list[Arg]:
        return [self.word(text) for text in texts]

    def env(self, more: Mapping[str, str] | None = None) -> dict[str, Arg]:
        return {name: self.word(text) for name, text in {**self.port.env, **(more or {})}.items()}

    @cached_property
    def is_built_for_each_target(self) -> bool:
        words = [*self.port.build.words, *self.port.env.values()] if self.port.build else []
        return not shapes.placeholders_in(*words).isdisjoint(("gfx", "GFX"))

    @property
    def _name(self) -> str:
        return f"for {self.job.gfx}" if self.is_built_for_each_target else ""

    @property
    def _build_env(self) -> dict[str, Arg]:
        return {name: self._before_the_build(text) for name, text in self.port.env.items()}

    @cached_property
    def wheels(self) -> WheelBuild | None:
        if not (defined := self.port.build) or not defined.pip:
            return None
        return wheel_build(
            self.job,
            [self._before_the_build(text, source=BUILD, build=BUILD) for text in defined.pip],
            python=self.python,
            requires=defined.requires,
            indexes=defined.indexes,
            system_packages=defined.system_packages,
            repair=defined.keep_wheels and not self.job.settings.incremental,
            spare_tests=not self.port.reads_the_build_folder,
            patches=self.port.patches,
            env=self._build_env,
            name=self._name,
            timeout=defined.timeout,
        )

    @cached_property
    def build(self) -> Build | None:
        if not (defined := self.port.build):
            return None
        if self.wheels:
            return self.wheels.build
        if defined.run:
            commands = [
                [self._before_the_build(text, source=SOURCE, build=BUILD) for text in command]
                for command in defined.run
            ]
            return command_build(
                self.job,
                commands,
                patches=self.port.patches,
                env=self._build_env,
                name=self._name,
                timeout=defined.timeout,
            )
        built = cmake_build(
            self.job,
            options={
                str(self._before_the_build(name)): self._option(text)
                for name, text in (defined.cmake or {}).items()
            },
            source=self._source.path / defined.folder,
            needs=[self._source.step],
            target=defined.target or "all",
            env=self._build_env,
            name=self._name,
            timeout=defined.timeout,
        )
        assert built.step.build
        return replace(built, source=built.step.build.in_its_source(self._source.path))

    def _option(self, text: str) -> Arg:
        """CMake's own lists have semicolons, and a compiler's flag has commas."""
        return ";".join(self.job.targets) if text == "{targets}" else self._before_the_build(text)

    @property
    def steps(self) -> list[Step]:
        """What everything else needs."""
        if self.build:
            return [self.build.step]
        if self.job.origin == "source":
            return [self._source.step]
        return [*filter(None, [self.job.image]), self.job.check]

    def files(
        self, texts: Iterable[str], plugins: Iterable[str] = ()
    ) -> tuple[dict[str, Arg], list[Step]]:
        """Return where each of these files is, and the steps that put them there.

        A file with no placeholder and no absolute path is looked for in the build, if there is one.
        A plugin may be a folder. On Windows, the others get the names that they have there.
        """
        named = {text: self.job.rocm.file_name(text) for text in texts}
        named |= {
            text: self.job.rocm.file_name(text) if ".so" in text else text for text in plugins
        }
        places = {text: self.word(name) for text, name in named.items()}
        names = [name for name in places.values() if isinstance(name, str) and not Path(name).root]
        if not self.build or not names:
            return places, self.steps
        found = find_built(self.job, self.build, *names)
        for text, place in places.items():
            if isinstance(place, str) and place in names:
                places[text] = found.outputs[0] / Path(place).name
        return places, [found]
