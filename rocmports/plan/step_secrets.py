"""Gathers what must not be stored of the variables that a plan's steps get."""

from collections.abc import Iterable, Iterator

from rocmports.config import hidden_values
from rocmports.config.settings import Settings
from rocmports.plan import variables
from rocmports.plan.steps import Command, Step, parts, paths_in
from rocmports.system.harmless import named_secrets
from rocmports.system.secrets import Secrets


def secrets_of(settings: Settings, steps: Iterable[Step] = ()) -> Secrets:
    """Return the secrets of all the steps, since one may print what another has built in."""
    commands = [step for step in steps if isinstance(step, Command)]
    arguments = hidden_values.tool_arguments(settings.texts)
    env = {*settings.env, *hidden_values.passed_on(arguments)}
    env |= {variable for command in commands for variable in given_values(command)}
    if any(not command.image for command in commands):
        env |= variables.inherited().items()
    addresses = [*(to for _, to in settings.mirror), str(settings.source or "")]
    others = " ".join(text for text in arguments if not hidden_values.passed_on([text]))
    return Secrets([*addresses, others], env, settings.harmless_env)


def given_values(command: Command) -> Iterator[tuple[str, str]]:
    """Yield a command's variables, less those that only lead to a path of the plan."""
    for name, word in command.env.items():
        text = "".join(part for part in parts(word) if isinstance(part, str))
        if not paths_in([word]) or any(named_secrets("", text)):
            yield name, text
