"""Gathers all that a step can read, when it is about to run, into the key of its stamps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from rocmports import __version__
from rocmports.cache import spared_tests
from rocmports.config.settings import Settings
from rocmports.plan import variables
from rocmports.plan.describe import Description, constants_of
from rocmports.plan.steps import OUT, Call, Command, parts
from rocmports.system import files


def key_of(step: Command | Call, needs: Mapping[str, str], settings: Settings) -> str:
    """Look at the step's inputs. `needs` has the fingerprint of each need, by its key."""
    description = Description()
    description.of(
        [step.paths, step.other_fields()] if isinstance(step, Command) else step.function
    )
    paths, functions = list(description.paths), list(description.functions)
    constants = description.of([constants_of(function) for function in functions])
    paths += filter(Path.is_file, description.paths[len(paths) :])
    folders = sorted({Path(function.__code__.co_filename).parent for function in functions})
    code = [__version__, *map(_code_in, folders)] if functions else []

    if copy := spared_tests.source_of(step):
        needs = {**needs, copy.key: spared_tests.all_else(copy)}
    made_from = [needs[need.key] for need in step.prerequisites]
    read = list(_outside_the_cache(step, paths, settings))
    surroundings = _variables_and_tools(step)
    return files.digest(step.recipe(), step.outputs, made_from, read, code, constants, surroundings)


def with_own_compiler_cache(step: Command, image: str) -> Command:
    """Keep ccache from answering with what another toolchain made. `image` is its fingerprint.

    ccache looks at hipcc, but not at the clang behind it or at the variables that it reads.
    """
    if "CCACHE_DIR" not in step.env:
        return step
    env, tools = _variables_and_tools(step)
    namespace = files.digest(image, tools, variables.unseen_by_ccache(env))
    return replace(step, env={**step.env, "CCACHE_NAMESPACE": namespace})


def _variables_and_tools(step: Command | Call) -> tuple[dict[str, str], list[object]]:
    """Return a command's variables, and the state of the host's tools if it runs there."""
    if not isinstance(step, Command):
        return {}, []
    env = {name: "".join(map(str, parts(word))) for name, word in step.env.items()}
    if step.image:
        return env, []
    env = variables.declared() | env
    return env, variables.tools(env, [word for word in step.argv[:1] if isinstance(word, str)])


def _outside_the_cache(
    step: Command | Call, paths: list[Path], settings: Settings
) -> Iterator[str]:
    """Yield a fingerprint of each file and folder that no other step answers for."""
    written = [*step.outputs, *(step.writable if isinstance(step, Command) else ())]
    for path in sorted(set(paths)):
        if path.is_absolute() and not any(
            map(path.is_relative_to, (OUT, settings.cache, *written))
        ):
            yield files.fingerprint(path, avoid=[*written, *settings.written])


@cache
def _code_in(folder: Path) -> str:
    """Return a digest of a package, since changed code must remake its outputs."""
    return files.digest(
        [files.sha256(path) for path in sorted(folder.glob("*.py")) if path.is_file()]
    )
