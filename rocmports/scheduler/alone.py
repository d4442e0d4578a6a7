"""Runs a bundle's command in an empty folder, with only its archive and the inputs that it names.

Each input is copied out of the build, so a path that was compiled into a program leads nowhere.
A container gets an empty cache, with mounts for what it may see. On the host, the builds and the
copies of the source are put aside meanwhile.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rocmports.engines.base import Layout, Mount
from rocmports.plan.alone import SEARCH_PATHS, Alone
from rocmports.plan.steps import OUT, Command, products_of, walk
from rocmports.scheduler.isolation import HOME, Isolation, is_projects, put_aside
from rocmports.scheduler.named_inputs import NamedInputs, is_in, normal, outermost
from rocmports.system.root import Root

_WORK, _INPUTS = Path("work"), Path("inputs")
"""Its working folder, and where the inputs go that it names from elsewhere."""


@dataclass(frozen=True)
class AloneIsolation(Isolation):
    alone: Alone
    layout: Layout

    _OWN = HOME, _WORK, _INPUTS

    @property
    def _kept(self) -> tuple[Path, ...]:
        return *self.alone.kept, *self.step.writable

    def _is_hidden(self, path: Path) -> bool:
        return is_in(path, [self.alone.workspace]) and not is_in(path, self._kept)

    def _may_work_in(self, path: Path) -> bool:
        return is_in(path, self._kept)

    @cached_property
    def _put_aside(self) -> list[Path]:
        if self.step.image:
            return []
        makers = filter(is_projects, walk(self.step.prerequisites))
        made = {path for step in makers for path in products_of(step) if self._is_hidden(path)}
        made = {path for path in made if not any(is_in(kept, [path]) for kept in self._kept)}
        return outermost(made)

    @property
    def changed_in_place(self) -> list[Path]:
        return [*super().changed_in_place, *self._put_aside]

    @contextmanager
    def prepared(
        self, scratch: Path, earlier: Mapping[Path, Path]
    ) -> Iterator[tuple[Command, dict[Path, Path]]]:
        with ExitStack() as stack:
            _, copies = stack.enter_context(super().prepared(scratch, earlier))
            step = self._with_inputs(copies, scratch / "nothing")
            for path in filter(Path.exists, self._put_aside):
                stack.enter_context(put_aside(path))
            yield step, copies

    def _with_inputs(self, copies: Mapping[Path, Path], nothing: Path) -> Command:
        """Copy the inputs, and return the command that names the copies."""
        step, cache = self.step, self.settings.cache
        work, inputs = (cache / own if step.image else copies[own] for own in (_WORK, _INPUTS))
        origin = self._origin
        words = NamedInputs(
            workspace=self.alone.workspace,
            is_hidden=self._is_hidden,
            layout=self.layout if step.image else None,
            origin=origin,
            inputs=inputs,
            nothing=nothing,
        )
        step = replace(
            step,
            argv=words.moved(step.argv),
            setup=[words.moved(argv) for argv in step.setup],
            list_tests=words.moved(step.list_tests),
            env={
                name: words.move(word, may_be_relative=name not in SEARCH_PATHS)
                for name, word in step.env.items()
            },
            cwd=work if origin else step.cwd,
        )
        words.copy(words.absolute, self.alone.workspace, copies[_INPUTS])
        if origin:
            words.copy(words.relative, origin, copies[_WORK])
        return step

    @property
    def _origin(self) -> Path | None:
        """The folder from which its relative words start, if it gets an empty one instead."""
        cwd = self.step.cwd
        if isinstance(cwd, str) and self.step.image:
            return None
        return None if is_in(normal(cwd), [OUT, *self._kept]) else normal(cwd)

    def mounts(self, copies: Mapping[Path, Path], layout: Layout) -> Iterator[Mount]:
        cache = self.settings.cache
        named = (path for path in self.step.paths if cache in path.parents)
        seen = {*self.alone.kept, *(path for path in named if not self._is_hidden(path))}
        mounts = [Mount(path, layout.inside(path)) for path in outermost(seen) if path.exists()]
        mounts += super().mounts(copies, layout)
        empty, top = copies[HOME].with_name("cache"), layout.inside(cache)
        empty.mkdir(exist_ok=True)
        for mount in mounts:  # An engine cannot make a mount point in a read-only folder.
            if Path(mount.inside).is_relative_to(top):
                point = empty / Path(mount.inside).relative_to(top)
                point.parent.mkdir(parents=True, exist_ok=True)
                (point.mkdir if mount.host.is_dir() else point.touch)(exist_ok=True)
        yield from (Mount(empty, top), *mounts)
        if folder := self.alone.from_image:
            root = Root(folder)
            yield from (Mount(root.host(f"/{name}"), f"/{name}") for name in root.walk("/"))
