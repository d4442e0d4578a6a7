"""Tells from a failed configure which option needs a value, and what it may be."""

import re

from rocmports.project.init.cmake import switches
from rocmports.project.init.cmake.configuring import Attempt
from rocmports.project.init.draft import Answers, Question

_OPERATORS = {"NOT", "AND", "OR", "DEFINED", "STREQUAL", "MATCHES", "IN_LIST", "EXISTS", "TARGET"}
_WANTS_A_VALUE = re.compile(
    r"(?i)specif|\bset\b|defin|choose|select|pick|provide|one of|must be|required|unknown|invalid"
    r"|unsupported|-D"
)


def _message(attempt: Attempt) -> str:
    """Return the text of the project's own error, if that is what stopped it."""
    heading, _, text = attempt.error.partition("\n")
    return " ".join(text.split()) if heading.endswith("(message):") else ""


def unset_option(attempt: Attempt) -> str:
    """Return the option that the project's error names, and that it tested and found empty."""
    trace, message = attempt.trace, _message(attempt)
    if not (trace.has_failed and _WANTS_A_VALUE.search(message)):
        return ""
    names = re.findall(r"(?<![\w/.])(?:-D)?(\w*[A-Z]{2}\w*)", message)
    for name in sorted(names, key=lambda name: name not in trace.last_condition):
        entry = trace.cache.get(name)
        has_value = (entry and entry.value) or trace.values.get(name)
        empty = rf'NOT\s+(?:DEFINED\s+)?{name}\b|\b{name}}}?"?\s+(?:STREQUAL|IN_LIST)'
        is_tested = name in trace.last_condition or re.search(empty, trace.text)
        is_a_result = name.endswith("_FOUND") or name in _OPERATORS
        is_a_value = f'STREQUAL "{name}"' in trace.text
        if is_tested and not (has_value or is_a_result or is_a_value):
            return str(name)
    return ""


def _choices(name: str, attempt: Attempt) -> list[str]:
    """Return the option's values, with those for HIP first."""
    values = switches.values_of(name, attempt.trace)
    if len(values) < 2:  # Then the project may have printed them.
        before = attempt.output.partition("CMake Error")[0].splitlines()[-1:]
        lists = re.findall(r"[\w.+-]+(?:(?:[;|]|, (?:or )?| or )[\w.+-]*\w)+", _message(attempt))
        lists += re.findall(r"[\w.+-]+(?:;[\w.+-]+)+", "".join(before))
        printed = [re.split(r"[;|]|, (?:or )?| or ", each) for each in lists]
        values = next((each for each in printed if any(map(switches.means_hip, each))), [])
    return sorted(values, key=lambda value: not switches.means_hip(value))


def question_of(attempt: Attempt, answers: Answers) -> Question | None:
    said = f"CMake said: {_message(attempt)}"
    for name, value in answers.items():
        choices = _choices(name, attempt)
        is_named = {name, value} & {*re.findall(r"[\w+-]+", _message(attempt))}
        if is_named and choices and value not in choices:
            return Question(f"The project does not take {name}={value}. {said}", name, choices)
    if (name := unset_option(attempt)) and name not in answers:
        return Question(f"The option {name} needs a value. {said}", name, _choices(name, attempt))
    return None
