"""Puts a question of `init` to the user, or says how to answer it on the command line."""

import shlex
import sys
from collections.abc import Sequence

from rocmports.cli.terminal import Terminal
from rocmports.errors import BadInput
from rocmports.project.init.draft import Question
from rocmports.run import command_lines


class Asker:
    def __init__(self, terminal: Terminal, words: Sequence[str]) -> None:
        """`words` are the command line, without the program's name."""
        self._terminal, self._words = terminal, list(words)

    def __call__(self, question: Question) -> str:
        if not (sys.stdin and sys.stdin.isatty() and self._terminal.console.is_terminal):
            raise self._unanswered(question)
        self._terminal.say(question.text)
        numbered = {str(number): each for number, each in enumerate(question.choices, 1)}
        for number, choice in numbered.items():
            self._terminal.say(f"{number:>4}  {choice}")
        default = next(iter(question.choices), "")
        prompt = (question.name or "Folder") + (f" [{default}]: " if default else ": ")
        answer = ""
        while not answer:
            try:
                answer = self._terminal.console.input(prompt, markup=False).strip() or default
            except EOFError:
                raise self._unanswered(question) from None
        return answer if answer in question.choices else numbered.get(answer, answer)

    def _without(self, name: str) -> list[str]:
        """Return the command line without an earlier answer for an option."""
        kept: list[str] = []
        for word in self._words:
            if not (name and word.removeprefix("--set=").startswith(f"{name}=")):
                kept.append(word)
            elif kept[-1] == "--set":
                kept.pop()
        return kept

    def _unanswered(self, question: Question) -> BadInput:
        example = next(iter(question.choices), "VALUE")
        flag = ["--set", f"{question.name}={example}"] if question.name else [example]
        command = shlex.join([command_lines.for_shell(), *self._without(question.name), *flag])
        choices = f"\nThe choices are: {', '.join(question.choices)}" if question.choices else ""
        return BadInput(
            f"{question.text}{choices}\nNothing was written. Give your answer like this:\n\n"
            f"    {command}"
        )
