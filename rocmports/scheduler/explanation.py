"""Says why a command failed: with a build's first error, and with the paths of the checkout."""

import codecs
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from rocmports.errors import Failed
from rocmports.plan.steps import Output
from rocmports.results import first_error
from rocmports.results.excerpts import FirstError
from rocmports.results.model import Verdict
from rocmports.scheduler.checkout_paths import CheckoutPaths
from rocmports.scheduler.isolation import is_test
from rocmports.system import streams
from rocmports.system.secrets import Secrets
from rocmports.text import hide_credentials, shown

_WIDTH, _LAST_LINES, _LAST_BYTES = 500, 25, 1 << 16
_MOST_MESSAGES = 200
"""The paths of so many failed tests are translated. Each takes a look at the disk."""
_UNBUILT = "failed to build"
"""Starts the message of a test that its own runner could not build, as Bazel does."""


class Exited(Failed):
    """A command has failed, and only its exit status is known."""


@dataclass(frozen=True)
class Explanation:
    paths: CheckoutPaths
    secrets: Secrets

    def of_error(self, error: Failed, output: Output) -> tuple[str, str]:
        """Return the reason for a failure that no test accounts for, and an excerpt."""
        reason, is_build = str(error), not is_test(self.paths.step)
        if not (is_build and output.status and (found := self._first_error(output))):
            return reason, self._end(output)
        headline, excerpt = self._shown(found)
        said, newline, remedy = reason.partition("\n")
        if isinstance(error, Exited):
            return headline, f"{excerpt}\n{reason}"
        if any(said.strip() in line for line in found.lines):  # Its reader has quoted a part.
            return headline + newline + remedy, excerpt
        return f"{headline} ({said}){newline}{remedy}", excerpt

    def of_verdict(self, verdict: Verdict, output: Output) -> str:
        """Translate the messages of the failed tests in place, and return an excerpt."""
        failed = [case for case in verdict.cases if case.outcome == "failed"]
        for case in failed[:_MOST_MESSAGES]:
            case.message = self.paths.translate(self.secrets.text(case.message))
        unbuilt = next((case for case in failed if case.message.startswith(_UNBUILT)), None)
        if unbuilt and (found := self._first_error(output)):
            headline, excerpt = self._shown(found)
            unbuilt.message = f"{_UNBUILT}: {headline}\n{excerpt}"
            return excerpt
        return self._end(output) if failed else ""

    def _first_error(self, output: Output) -> FirstError | None:
        return first_error.find(self._lines(output, output.start))

    def _lines(self, output: Output, start: int) -> Iterator[str]:
        """Yield the output from a byte on. Its secrets go first, since a cut could split one."""

        def hidden() -> Iterator[bytes]:
            hiding = self.secrets.stream()
            for piece in streams.pieces(output.log, start):
                yield hiding.feed(piece.encode())
            yield hiding.flush()

        return streams.lines(codecs.iterdecode(hidden(), "utf-8", "replace"))

    def _shown(self, found: FirstError) -> tuple[str, str]:
        others = [first_error.OTHER_ERRORS, *found.others] if found.others else []
        text = hide_credentials("\n".join([found.headline, *found.lines, *others]))
        headline, _, excerpt = _fitted(self.paths.translate(text, found.folders)).partition("\n")
        return headline, excerpt

    def _end(self, output: Output) -> str:
        start = max(output.start, output.log.stat().st_size - _LAST_BYTES)
        lines = self._lines(output, start)
        if start > output.start:
            next(lines, "")  # It may begin within a secret.
        last = (hide_credentials(line)[: 4 * _WIDTH] for line in deque(lines, _LAST_LINES))
        return _fitted(self.paths.translate("\n".join(last).rstrip()))


def _fitted(text: str) -> str:
    return shown("\n".join(line[:_WIDTH] for line in text.split("\n")))
