"""Decides which source of a setting wins. From the strongest to the weakest, they are:

1. flags
2. the stored settings of a run or plan that is being continued
3. ROCMPORTS_* variables
4. the settings file
5. fallbacks, such as the cores that Slurm granted
6. the option's own default
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rocmports import yamlfile
from rocmports.config import file, hidden_values
from rocmports.config.options import Option
from rocmports.config.settings import HIDDEN, Settings, origin
from rocmports.config.written import NEXT_ASSIGNMENT, in_file, in_variable, variable_of
from rocmports.errors import BadInput, unknown
from rocmports.text import hide_credentials

Texts = Mapping[str, Sequence[str]]
_RIVALS = [({"prebuilt"}, {"source", "ref", "patch"}), ({"image"}, {"rocm-path"})]
"""Pairs that exclude each other. A flag of one side makes us ignore variables and the file for
the other side."""


def stray_variables(keys: Iterable[str]) -> Iterator[BadInput]:
    """Yield a complaint for each ROCMPORTS_* variable that sets nothing."""
    known = {*map(variable_of, (*keys, "sysfs", "dev"))}
    for name in os.environ.keys() - known:
        if name.startswith("ROCMPORTS_"):
            yield unknown("variable", name, known)


def remarks(settings: Settings) -> Iterator[str]:
    """Yield lines that say which settings file was read, and what in it may be misunderstood."""
    if path := file.find():
        yield f"Settings: {path}"
    if path := file.out_of_reach():
        yield (
            f"warning: {path} is not read. The search stops at the git repository's root, or at "
            "the current folder if there is no repository. To use the file, run from its folder."
        )
    for text in settings.texts.get("env", ()):
        is_plain = isinstance(text, yamlfile.Scalar) and not text.quoted
        if is_plain and (other := re.search(r"[,;\s]([A-Z_][A-Z0-9_]*)=", text)):
            yield (
                f"warning: {origin(text)}: {other[1]}= is read as part of "
                f"{text.partition('=')[0]}. Put a comma and a space between variables, or quote "
                "the text."
            )
    for name in sorted(NEXT_ASSIGNMENT.keys() & settings.texts.keys()):
        in_force = {text.partition("=")[0] for text in settings.texts[name]}
        winner = origin(next(iter(settings.texts[name]), "")) or f"--{name}"
        for text in (*in_variable(name), *in_file(name, file.read())):
            if (key := text.partition("=")[0]) not in in_force:
                yield (
                    f"warning: {origin(text)}: {hide_credentials(key)} is left out, "
                    f"as {winner} replaces the whole list. To keep it, give it there too."
                )


def load(flags: Texts, options: Sequence[Option[Any]], keys: Iterable[str]) -> Settings:
    """Return the checked settings of a task that takes `options`.

    `keys` are the options of every task, since one settings file serves them all.
    """
    data = yamlfile.mapping(file.read(), {*keys, *file.SECTIONS}, file.NAME)
    overruled = overruled_by(flags)
    texts: dict[str, Sequence[str]] = {}
    for option in options:
        if option.name in flags:
            texts[option.name] = flags[option.name]
        # --rocm without a value takes that of the variable or the file.
        if not texts.get(option.name) and option.settable and option.name not in overruled:
            found = in_variable(option.name) or in_file(option.name, data)
            if found:
                texts[option.name] = found
    sections = {key: data[key] for key in file.SECTIONS if key in data}
    settings = Settings(texts, sections, (option.name for option in options))
    for option in options:
        settings[option]  # Reading a value parses it, so that a wrong one is refused now.
    for text in hidden_values.tool_arguments(texts):
        if text.endswith("=***"):
            raise BadInput(f"the value in {text} was not stored. Write it in place of the stars.")
    return settings


def overruled_by(flags: Texts) -> set[str]:
    """Return the options whose variables and settings keys are ignored because of `flags`."""
    overruled: set[str] = set()
    for one, other in _RIVALS:
        if flags.keys() & one:
            overruled |= other
        if flags.keys() & other:
            overruled |= one
    return overruled


def without_credentials(stored: Texts) -> set[str]:
    """Return the options that lost their credentials when they were stored.

    --env is not among them, because `hidden_values` finds its values again.
    """
    return {name for name, texts in stored.items() if any(map(HIDDEN.search, texts))} - {"env"}


def with_stored(settings: Settings, stored: Texts, owner: str) -> Settings:
    """Return `settings` with the texts that `owner`, a run or a plan, has stored.

    A flag replaces a stored list, but --env replaces only the variables that it names.
    """
    incomplete = without_credentials(stored)
    if lost := incomplete - settings.texts.keys():
        raise BadInput(
            f"the {owner}'s --{min(lost)} held credentials or a variable's value, which are not "
            "stored. Pass it again."
        )
    usable = {name: texts for name, texts in stored.items() if name not in incomplete}
    texts = {**settings.texts, **usable, **settings.flags}
    if "env" in stored:
        texts["env"] = with_variables(stored, settings.flags.get("env", ()))
    return Settings(texts, settings.sections, settings.names)


def with_variables(stored: Texts, given: Sequence[str]) -> list[str]:
    """Return the stored --env, with the variables that are `given` and all that are remembered."""
    cache = Settings(stored).cache  # --cache-dir may name another by now.
    found = {
        name: hidden_values.known(name, text, cache) or text
        for name, text in hidden_values.by_name(stored["env"]).items()
    }
    return [f"{name}={text}" for name, text in (found | hidden_values.by_name(given)).items()]


def with_fallbacks(settings: Settings, fallbacks: Texts) -> Settings:
    """Return `settings` with `fallbacks` for the options that nothing else has set."""
    return Settings({**fallbacks, **settings.texts}, settings.sections, settings.names)
